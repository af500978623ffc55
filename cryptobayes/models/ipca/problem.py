"""What least squares and the R² need of a panel. Periods run along the last axis."""

from typing import NamedTuple, Self

import numpy as np

from cryptobayes.arrays import Floats


class Problem(NamedTuple):
    """The data of a fit with L instruments, M drivers and T periods."""

    gram: Floats  # (L, L, T): Z_t'Z_t
    managed: Floats  # (L, T): Z_t'r_t, the managed portfolios
    drivers: Floats  # (M, T): the observed factors, and the constant if there is an alpha
    sizes: Floats | None = None  # (L,): each instrument's root mean square, unless they are ranks

    def periods(self, span: slice) -> Self:
        return self._replace(
            gram=self.gram[..., span], managed=self.managed[:, span], drivers=self.drivers[:, span]
        )

    def standardised(self, sizes: Floats) -> Self:
        """The problem whose instruments are these over their ``sizes``."""
        return self._replace(
            gram=self.gram / np.outer(sizes, sizes)[..., None],
            managed=self.managed / sizes[:, None],
            sizes=None,
        )

    def fitted(self, slopes: Floats) -> Floats:
        """The managed portfolios that ``slopes`` (L, T) on the instruments imply."""
        return np.einsum("ijt,jt->it", self.gram, slopes)

    def explained(self, slopes: Floats) -> Floats:
        """By how much ``slopes`` (L, T) lower each period's sum of squares."""
        return (slopes * (2 * self.managed - self.fitted(slopes))).sum(axis=0)
