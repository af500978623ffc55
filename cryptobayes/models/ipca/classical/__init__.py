"""IPCA by least squares, and static principal components."""
