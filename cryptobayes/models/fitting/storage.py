"""A fit as one netCDF file, which plain ArviZ opens too."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xarray as xr

from cryptobayes.errors import InputError
from cryptobayes.models.encoding import decode, encode
from cryptobayes.models.fitting.interface import ModelInterface
from cryptobayes.models.fitting.replacement import replacing
from cryptobayes.models.own_classes import UnknownClassError, is_built_in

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
    if not is_built_in(type(model)):
        attrs["fingerprint"] = _fingerprint(model, idata)
    variables = {
        name: ([f"{name}_{axis}" for axis in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    tree = idata.map_over_datasets(_with_text_labels)
    tree[_GROUP] = xr.Dataset(variables, attrs=attrs)
    with replacing(path) as file:
        tree.to_netcdf(file, engine="h5netcdf")


def _with_text_labels(group: xr.Dataset) -> xr.Dataset:
    """netCDF takes no tuples or mixed types as labels. The model keeps the originals."""
    as_text = {
        dim: [str(label) for label in index]
        for dim, index in group.indexes.items()
        if index.dtype == object
    }
    return group.assign_coords(as_text)


def _fingerprint(model: ModelInterface, idata: xr.DataTree) -> float:
    """The log-likelihood at the first draw, which tells a user's model from a namesake."""
    first = next(model.each_draw(idata["posterior"].to_dataset()))
    return float(np.nansum(model.log_densities(first)))


def read(path: str | os.PathLike[str]) -> tuple[ModelInterface, xr.DataTree]:
    """The model and the draws that :func:`save` wrote."""
    path = Path(path).expanduser()
    tree = _read_tree(path)
    if _GROUP not in tree.children:
        raise InputError(f"{path} was not written by fit.save. Open it with az.from_netcdf.")
    stored = tree[_GROUP].to_dataset()
    if stored.attrs.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer cryptobayes. Upgrade to open it.")
    fingerprint = stored.attrs.get("fingerprint")
    try:
        arrays = {str(name): array.to_numpy() for name, array in stored.items()}
        model = decode(json.loads(stored.attrs["model"]), arrays)
        _ = tree["posterior"].to_dataset()[["loglik", *(rv.name for rv in model.pymc.free_RVs)]]
        is_same = fingerprint is None or np.isclose(_fingerprint(model, tree), fingerprint, 1e-7)
    except UnknownClassError as error:
        raise InputError(f"{path} cannot be opened yet. {error}") from None
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        if fingerprint is None:
            raise InputError(
                f"{path} is damaged: part of the fit is missing ({error!r})."
            ) from error
        raise _another_model(path, repr(error)) from error
    if not is_same:
        raise _another_model(path, f"{type(model).__name__} gives another log-likelihood")
    return model, tree.drop_nodes(_GROUP)


def _read_tree(path: Path) -> xr.DataTree:
    # Given a path, xarray would reuse a handle that is still open on a file since replaced.
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        with file, xr.open_datatree(file, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, RuntimeError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a saved fit, or is cut short or damaged.") from error
    # A new tree keeps no tie to the closed file, and so can be copied and pickled.
    return xr.DataTree.from_dict(tree.to_dict())


def _another_model(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path} was saved from another model than the class that now has its name ({evidence}). "
        "Define the class as it was then, or open the draws alone with az.from_netcdf."
    )
