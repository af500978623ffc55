"""Save a command's figures under names that leave those of other files alone."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from cryptobayes.data.read.files import stem

_KINDS = ("inclusion", "states", "forecast")
# Each figure says, in its PNG's metadata, which file it was drawn from. A hash keeps that private.
_MARK = "cryptobayes source "


def save_figures(
    figures: Mapping[str, Figure], folder: Path, command: str, source: Path | None
) -> list[Path]:
    """Save figures by kind, named after the file ``source``, in place of its earlier ones.

    If another file of the same name has figures there, the name gains the file's folder, and
    failing that a hash of its path. With no source, they are the demo's.
    """
    if source is None:
        digest = "demo"
        names = ["demo", "cryptobayes_demo"]
    else:
        digest = hashlib.sha256(os.fsencode(source.resolve())).hexdigest()[:12]
        place = Path(os.path.abspath(source))
        names = [stem(place), f"{place.parent.name}_{stem(place)}", f"{stem(place)}_{digest}"]
    mark = _MARK + digest
    choices = [{kind: folder / f"{name}_{command}_{kind}.png" for kind in _KINDS} for name in names]
    free = [paths for paths in choices if not any(_is_foreign(p, mark) for p in paths.values())]
    paths = free[0] if free else choices[-1]
    for kind, path in paths.items():
        if kind in figures:
            figures[kind].savefig(path, dpi=130, metadata={"Comment": mark})
            plt.close(figures[kind])
        elif _has_mark(path, mark):
            path.unlink()  # An earlier run's figure would pass for one of this run's.
    return [paths[kind] for kind in figures]


def _has_mark(path: Path, mark: str) -> bool:
    return path.is_file() and mark.encode() in path.read_bytes()


def _is_foreign(path: Path, mark: str) -> bool:
    return _has_mark(path, _MARK) and not _has_mark(path, mark)
