"""Arithmetic and linear algebra that know nothing of any model."""
