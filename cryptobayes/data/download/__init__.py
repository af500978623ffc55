"""Free sources of series, factors and coin data."""
