"""The package's own exceptions and warnings."""

import os
import warnings


class InputError(ValueError):
    """A file, table, model or setting cannot be used; the message says why and what to do."""


class ConvergenceWarning(UserWarning):
    """The chains disagree, or hold too few effective draws to be trusted."""


class FailedFitWarning(UserWarning):
    """Some of a study's fits failed, and its result holds only the others."""


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn at the line of the user's code that called the package."""
    warnings.warn(message, category, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))
