"""The package's own exceptions and warnings."""


class InputError(ValueError):
    """A file, table, model or setting cannot be used; the message says why and what to do."""


class ConvergenceWarning(UserWarning):
    """The chains disagree, or hold too few effective draws to be trusted."""
