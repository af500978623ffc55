"""Files to dated series and panels. Nothing here imports PyMC."""
