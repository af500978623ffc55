"""From a coin market to a panel: screens and characteristics."""
