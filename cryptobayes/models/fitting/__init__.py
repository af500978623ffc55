"""From a model to a fit: sampling, convergence and storage."""
