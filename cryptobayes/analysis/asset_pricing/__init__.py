"""The analyses of a factor model."""
