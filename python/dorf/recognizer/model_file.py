"""The model file: safetensors, with a JSON description and a checksum. Loading it runs no code."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dorf import __version__, methods
from dorf._util.file_kinds import MODEL, Kind, model_header
from dorf._util.files import StrPath, guarded_write
from dorf.errors import DorfError
from dorf.fast import Movement
from dorf.methods import Arrays, Method
from dorf.recognizer.detection.detector import Course, Detector
from dorf.recognizer.detection.estimate import StreamEstimate
from dorf.recognizer.detection.streams import action_in
from dorf.recognizer.estimate import Estimate
from dorf.recognizer.estimator import settings_of
from dorf.recognizer.input_form import InputForm
from dorf.recognizer.prediction import SENSITIVITY

FORMAT = "dorf-model"
VERSION = 3
MAX_BYTES = 2**29

_PARTS: dict[str, Any] = {
    "input": InputForm,
    "estimate": Estimate,
    "detector": Detector,
    "stream_estimate": StreamEstimate,
}
"""The ``Facts`` that are objects, each with a ``from_dict``."""
_USER_RECORDINGS = {"calibration": "labelled.rows", "adaptation": "unlabelled.rows"}
"""The arrays of a personalised method that have a row of features for each recording of its user."""


@dataclasses.dataclass(frozen=True)
class Facts:
    """What a model holds beside its method. The defaults stand for the keys that version 1 lacks."""

    labels: list[Any]
    trial_s: float | None
    detector: Detector
    input: InputForm | None = None
    estimate: Estimate | None = None
    stream_estimate: StreamEstimate | None = None
    sensitivity: float = SENSITIVITY
    notes: list[str] = dataclasses.field(default_factory=list)
    calibrated: int = 0
    adapted: int = 0
    written_by: str = __version__


def write_model(path: StrPath, method: Method, facts: Facts) -> None:
    """Save a fitted method and what is known of it."""
    if method.name not in methods.NAMES or type(method) is not type(methods.create(method.name)):
        raise DorfError(f"only dorf's own methods can be saved: loading {method.name} would run its code")
    arrays = {name: np.require(array, requirements="C") for name, array in method.state().items()}
    description = json.dumps(
        {"method": method.name, "settings": settings_of(method), **dataclasses.asdict(facts)},
        default=np.generic.item,
    )
    header = {"format": FORMAT, "version": str(VERSION), "model": description}
    checksum = _checksum(description, arrays)
    content = save(arrays, header | {"sha256": checksum})
    if len(content) > MAX_BYTES:
        raise DorfError(f"the model would take {len(content):,} bytes; the limit is {MAX_BYTES:,}")
    with guarded_write(path, kind_replaced_by(method)) as file:
        file.write(content)
    _stored_as(method).add(checksum)


def kind_replaced_by(method: Method | None) -> Kind:
    """Model files, guarded against losing a calibration or adaptation that ``method`` lacks.

    ``None`` stands for a method that is yet to be trained.
    """

    def user_work(file: BinaryIO) -> str | None:
        header = model_header(file)
        # A model may replace the file that it came from, which is how adapting is undone.
        if _is_plain(header) or (method and header.get("sha256") in _stored_as(method)):
            return None
        try:
            old = read_model(file.name)[0].state()
        except DorfError:
            return "cannot be read, and may hold a calibration or adaptation"
        new = method.state() if method else {}
        lost = [work for work, name in _USER_RECORDINGS.items() if _rows(old, name) - _rows(new, name)]
        return f"holds {' and '.join(lost)} that the new model lacks" if lost else None

    return MODEL._replace(user_work=user_work)


def _is_plain(header: dict[str, str]) -> bool:
    """Whether the header says that the model was neither calibrated nor adapted."""
    try:
        description = json.loads(header["model"])
        return not (description["calibrated"] or description["adapted"])
    except (KeyError, TypeError, ValueError):
        return False


def _rows(arrays: Arrays, name: str) -> set[bytes]:
    return {row.tobytes() for row in arrays.get(name, ())}


def forget_files(method: Method) -> None:
    """A method that is trained anew no longer holds the user's work in the files that it came from."""
    vars(method).pop("_stored_as", None)


def _stored_as(method: Method) -> set[str]:
    """The checksums of the files that a method was loaded from or saved as. Its copies inherit them."""
    checksums: set[str] = vars(method).setdefault("_stored_as", set())
    return checksums


def read_model(path: StrPath) -> tuple[Method, Facts]:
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
        method = methods.recreate(description.pop("method"), description.pop("settings"))
        method.restore(arrays)
        _stored_as(method).add(header["sha256"])
        parts = {
            key: part.from_dict(description[key]) for key, part in _PARTS.items() if description.get(key)
        }
        if "detector" not in parts:
            parts["detector"] = _detector_from_pacing(description.pop("pacing", None), description)
        return method, Facts(**description | parts)
    except DorfError as error:
        raise type(error)(f"{path}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise DorfError(f"{path} holds no model that dorf {__version__} knows: {error!r}") from None


def _detector_from_pacing(pacing: dict[str, Any] | None, description: dict[str, Any]) -> Detector:
    """Format 2 kept the movements of some trials of each class, and format 1 nothing of the kind."""
    actions: list[list[Any]] = [[] for _ in description["labels"]]
    for number, seconds, movements in pacing["courses"] if pacing else ():
        actions[number].append(action_in("", (0, seconds), [Movement(*each) for each in movements]))
    return Detector.of(list(map(Course.of, actions)), description["trial_s"])


def _check_format(path: StrPath, header: dict[str, str]) -> None:
    version = header.get("version", "")
    if header.get("format") != FORMAT or not version.isdecimal():
        raise DorfError(f"{path} is a safetensors file, but no dorf model")
    if version not in map(str, range(1, VERSION + 1)):
        raise DorfError(
            f"{path} has format version {version[:20]}, and dorf {__version__} reads up to version "
            f"{VERSION}: upgrade dorf"
        )


def _checksum(description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
