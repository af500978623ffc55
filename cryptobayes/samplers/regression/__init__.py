"""Step methods for regressions inside anyone's PyMC model."""
