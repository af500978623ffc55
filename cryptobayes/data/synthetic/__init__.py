"""Made-up data: a market with known effects, and surrogate covariates."""
