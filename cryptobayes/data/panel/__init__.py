"""Returns of many assets, each beside the characteristics known before it."""
