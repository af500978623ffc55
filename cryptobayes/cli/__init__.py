"""The command line: argument parsing and printing only."""

import sys
import warnings
from typing import Any

from cryptobayes.cli.commands import app
from cryptobayes.display import printable
from cryptobayes.errors import InputError


def main() -> None:
    """Run a command. Bad input gives one line and exit status 2."""
    warnings.showwarning = _show_warning
    try:
        app()
    except (InputError, OSError) as error:
        _say("Error", error)
        sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("Warning", message)


def _say(kind: str, message: object) -> None:
    print(f"{kind}:", *map(printable, str(message).split()), file=sys.stderr)
