"""Compiled numerical kernels: arrays in, arrays out, and an explicit random generator."""
