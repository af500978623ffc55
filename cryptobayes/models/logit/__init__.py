"""The logistic regression with selection that accompanies the regime model."""
