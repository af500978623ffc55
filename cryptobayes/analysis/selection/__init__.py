"""Which terms are in, how large their effects are, and how far to trust that."""
