"""Instrumented principal components, after Babiak and Bianchi."""
