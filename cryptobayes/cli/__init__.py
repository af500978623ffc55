"""The command line: argument parsing and printing only."""

import sys
import warnings
from typing import Any

from cryptobayes.cli.commands import app
from cryptobayes.errors import InputError


def main() -> None:
    """Run a command. Bad input gives one line and exit status 2."""
    warnings.showwarning = _show_warning
    try:
        app()
    except (InputError, OSError) as error:
        print("Error:", *str(error).split(), file=sys.stderr)
        sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
