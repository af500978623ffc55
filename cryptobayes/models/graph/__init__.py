"""Our own pieces of PyMC graphs."""
