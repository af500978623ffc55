"""Free functions of a fit."""
