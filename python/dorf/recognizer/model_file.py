"""The model file: safetensors, with a JSON description and a checksum. Loading it runs no code."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dorf import __version__, methods
from dorf._util.file_kinds import MODEL
from dorf._util.files import StrPath, guarded_write
from dorf.errors import DorfError
from dorf.methods import Arrays, Method

FORMAT = "dorf-model"
VERSION = 1
MAX_BYTES = 2**29


def write_model(path: StrPath, method: Method, labels: NDArray[Any], trial_s: float | None) -> None:
    """Save a fitted method, the label of each of its classes, and how long its trials last."""
    if method.name not in methods.NAMES or type(method) is not type(methods.create(method.name)):
        raise DorfError(f"only dorf's own methods can be saved: loading {method.name} would run its code")
    arrays = {name: np.require(array, requirements="C") for name, array in method.state().items()}
    description = json.dumps(
        {
            "method": method.name,
            "settings": {f.name: getattr(method, f.name) for f in dataclasses.fields(method) if f.init},
            "labels": labels.tolist(),
            "trial_s": trial_s,
            "written_by": __version__,
        }
    )
    header = {"format": FORMAT, "version": str(VERSION), "model": description}
    content = save(arrays, header | {"sha256": _checksum(description, arrays)})
    if len(content) > MAX_BYTES:
        raise DorfError(f"the model would take {len(content):,} bytes; the limit is {MAX_BYTES:,}")
    with guarded_write(path, MODEL) as file:
        file.write(content)


def read_model(path: StrPath) -> tuple[Method, NDArray[Any], float | None]:
    """What ``write_model`` saved."""
    with Path(path).open("rb"):  # The library's own errors name no cause.
        size = Path(path).stat().st_size
    if size > MAX_BYTES:
        raise DorfError(f"{path} has {size:,} bytes; the limit for a model is {MAX_BYTES:,}")
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            _check_format(path, header)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise DorfError(f"{path} is no dorf model, or it is damaged: {error}") from None
    if header.get("sha256") != _checksum(header.get("model", ""), arrays):
        raise DorfError(f"{path} is damaged: its checksum does not match its content")
    try:
        description = json.loads(header["model"])
        method = methods.create(description["method"], **description["settings"])
        method.restore(arrays)
        return method, np.array(description["labels"]), description["trial_s"]
    except DorfError as error:
        raise type(error)(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise DorfError(f"{path} holds no model that dorf {__version__} knows: {error!r}") from None


def _check_format(path: StrPath, header: dict[str, str]) -> None:
    version = header.get("version", "")
    if header.get("format") != FORMAT or not version.isdecimal():
        raise DorfError(f"{path} is a safetensors file, but no dorf model")
    if version != str(VERSION):
        raise DorfError(
            f"{path} has format version {version[:20]}, and dorf {__version__} reads version {VERSION}: "
            f"upgrade dorf"
        )


def _checksum(description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
