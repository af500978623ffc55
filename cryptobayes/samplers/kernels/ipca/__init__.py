"""The Bayesian IPCA. Start reading at ``sweep.py``."""
