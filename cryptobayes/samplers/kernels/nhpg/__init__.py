"""The regime-switching regression. Start reading at ``sweep.py``."""
