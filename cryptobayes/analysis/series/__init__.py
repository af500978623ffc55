"""What a fit of one series says about its regimes, its events and its data."""
