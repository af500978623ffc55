"""Figures. Each takes ``ax=`` to draw into, and returns its figure."""
