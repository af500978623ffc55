"""A fit as one netCDF file, which plain ArviZ opens too."""

import json
import os
import uuid
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xarray as xr

from cryptobayes.errors import InputError
from cryptobayes.models.encoding import decode, encode
from cryptobayes.models.fitting.interface import ModelInterface

FORMAT_VERSION = 2
_GROUP = "cryptobayes"
_LIBRARIES = ("cryptobayes", "pymc", "pytensor", "arviz", "numba", "numpy", "pandas", "xarray")


def save(model: ModelInterface, idata: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """See :meth:`Fit.save`."""
    path = Path(path).expanduser().resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot save to {path}: give a file's name in a folder that exists.")
    arrays: dict[str, np.ndarray] = {}
    attrs = {
        "format_version": FORMAT_VERSION,
        "model": json.dumps(encode(model, arrays)),
        "libraries": json.dumps({name: version(name) for name in _LIBRARIES}),
    }
    variables = {key: ([f"{key}_{i}" for i in range(a.ndim)], a) for key, a in arrays.items()}
    tree = idata.map_over_datasets(_with_text_labels)
    tree[_GROUP] = xr.Dataset(variables, attrs=attrs)

    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        tree.to_netcdf(draft, engine="h5netcdf")
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _with_text_labels(group: xr.Dataset) -> xr.Dataset:
    """netCDF takes no tuples or mixed types as labels. The model keeps the originals."""
    odd = {key: index for key, index in group.indexes.items() if index.dtype == object}
    return group.assign_coords({key: [str(label) for label in index] for key, index in odd.items()})


def read(path: str | os.PathLike[str]) -> tuple[ModelInterface, xr.DataTree]:
    """The model and the draws that :func:`save` wrote."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a saved fit, or is cut short or damaged.") from error
    if _GROUP not in tree.children:
        raise InputError(f"{path} was not written by fit.save. Open it with az.from_netcdf.")
    stored = tree[_GROUP].to_dataset()
    if stored.attrs.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer cryptobayes. Upgrade to open it.")
    try:
        arrays = {str(key): array.to_numpy() for key, array in stored.items()}
        model = decode(json.loads(stored.attrs["model"]), arrays)
        _ = tree["posterior"].to_dataset()[["loglik", *(rv.name for rv in model.pymc.free_RVs)]]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: part of the fit is missing ({error!r}).") from error
    return model, tree.drop_nodes(_GROUP)
