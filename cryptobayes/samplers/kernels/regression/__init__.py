"""Spike-and-slab regressions: their statistics, jumps and draws."""
