"""Bayesian models of what drives cryptocurrency returns.

Names load on first use, so reading a file does not wait for PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
