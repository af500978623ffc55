"""Open a saved fit of any model."""

import os

# Importing a model registers its records.
import cryptobayes.models.ipca.model
import cryptobayes.models.logit.model
import cryptobayes.models.nhpg.model  # noqa: F401
from cryptobayes.models.fitting import storage
from cryptobayes.models.fitting.fit import Fit


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that :meth:`Fit.save` wrote. The file holds data only, and no code is run."""
    return Fit(*storage.read(path))
