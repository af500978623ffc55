"""Open a saved fit of any model."""

import os

# Importing a model registers its records.
import cryptobayes.models.ipca.model
import cryptobayes.models.logit.model
import cryptobayes.models.nhpg.model  # noqa: F401
from cryptobayes.models.fitting import storage
from cryptobayes.models.fitting.fit import Fit


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that :meth:`Fit.save` wrote. The file holds data only, and nothing is imported.

    Parameters
    ----------
    path
        The file. If it holds a model of your own, define or import that class first.

    Returns
    -------
    Fit
        All in memory, so the file may then be moved or saved over.

    Examples
    --------
    >>> import tempfile
    >>> import cryptobayes as cb
    >>> fit = cb.Logit(cb.simulate_market(seed=1).events).fit(seed=1, cores=1, progressbar=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.nc")
    ...     cb.load(f"{folder}/fit.nc").converged
    True
    """
    return Fit(*storage.read(path))
