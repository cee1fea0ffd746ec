"""UTHAMO, the data set of the DoRF paper (doi:10.21227/qjfg-s580)."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf._util.sorting import natural
from dorf.capture import Capture, Recording
from dorf.datasets.dataset import Dataset, unify_spellings
from dorf.datasets.names import in_order
from dorf.datasets.safe_pickle import StoredArray, load_pickle
from dorf.datasets.trial import Skipped, Source, Trial
from dorf.errors import DorfError
from dorf.tones import USED_TONES

SUFFIXES = (".pickle", ".pkl")
RATE_HZ = 100
_CLEAR_DECADES = 5

# The paper uses one access point and does not say which. The default is one that the user faces.
DEFAULT_ACCESS_POINT = "5"
DEFAULT_ORIENTATION = "180"

Wanted = int | str | Iterable[int | str] | None
Antennas = dict[str, StoredArray | None]


@dataclass(frozen=True)
class _Arrays(Source):
    """A (subcarrier, time) array for each antenna of each access point."""

    access_points: tuple[tuple[StoredArray, ...], ...]
    carrier_hz: float | None
    rate_hz: float

    def load(self) -> Recording:
        return tuple(self._capture(antennas) for antennas in self.access_points)

    def _capture(self, antennas: tuple[StoredArray, ...]) -> Capture:
        arrays = [antenna.load() for antenna in antennas]
        for array in arrays:
            if array.ndim != 2 or len(array) not in (52, 64):
                raise DorfError(f"an antenna's array must be 52 or 64 subcarriers by time, got {array.shape}")
        frames = min(array.shape[1] for array in arrays)
        csi = np.stack([_used_rows(array[:, :frames]) for array in arrays])
        return Capture.from_array(csi, rate_hz=self.rate_hz, carrier_hz=self.carrier_hz)


def _used_rows(array: NDArray[Any]) -> NDArray[Any]:
    """The 52 used tones, ascending. 64 rows may be centred or in FFT order: their guard tones tell."""
    if len(array) == 52:
        return array
    level = np.abs(array).mean(axis=1, dtype=np.float64)
    # Guard tones are zero on most chips, and junk far above the signal on Broadcom's.
    oddness = np.abs(np.log10(level / (np.median(level) + 1e-30) + 1e-6))
    centred, wrapped = 32 + USED_TONES[52], USED_TONES[52] % 64
    return array[wrapped if oddness[centred].sum() > oddness[wrapped].sum() + _CLEAR_DECADES else centred]


def load_uthamo(
    path: Path, access_points: Wanted, orientation: Wanted, carrier_hz: float | None, rate_hz: float | None
) -> Dataset:
    """Each chosen orientation of a trial is a trial, and the chosen access points are its receivers."""
    index = _index(path)
    points = _select(
        "access point", access_points, DEFAULT_ACCESS_POINT, (p for v in index.values() for p in v)
    )
    sides = _select("orientation", orientation, DEFAULT_ORIENTATION, (key[-1] for key in index))
    trials, skipped = [], []
    for key in sorted(index, key=lambda key: tuple(map(natural, key))):
        fields = dict(zip(("subject", "label", "trial", "orientation"), key, strict=True))
        if fields["orientation"] not in sides:
            continue
        name = ", ".join(f"{field} {value}" for field, value in fields.items())
        receivers = [index[key].get(point, {}) for point in points]
        arrays = [tuple(filter(None, map(antennas.get, in_order(antennas)))) for antennas in receivers]
        lacking = [
            p
            for p, antennas in zip(points, receivers, strict=True)
            if not antennas or None in antennas.values()
        ]
        if lacking:
            skipped.append(Skipped(name, f"an antenna of access point {lacking[0]} has no recording"))
        else:
            trials.append(Trial(name, fields, _Arrays(tuple(arrays), carrier_hz, rate_hz or RATE_HZ)))
    if not trials:
        raise DorfError(f"{path} has no whole trial for the access points {', '.join(points)}")
    trials, notes = unify_spellings(trials)
    notes.append(f"UTHAMO: access point {', '.join(points)}; orientation {', '.join(sides)}.")
    return Dataset(trials, skipped=skipped, notes=notes, name=str(path))


def _index(path: Path) -> dict[tuple[str, ...], dict[str, Antennas]]:
    """The antennas by (subject, gesture, trial, orientation) and access point."""
    content = load_pickle(path)
    data = content[0] if isinstance(content, tuple | list) and content else content
    if not isinstance(data, dict) or not data or not all(isinstance(inner, dict) for inner in data.values()):
        raise DorfError(f"{path} does not have UTHAMO's layout: (data, info, authors), with a dict per trial")
    index: dict[tuple[str, ...], dict[str, Antennas]] = defaultdict(lambda: defaultdict(dict))
    for outer, inner in data.items():
        subject, gesture, trial = _values(path, outer, ("subject", "gesture", "trial"))
        gesture = re.sub(r"[\s_-]+", "-", gesture)
        for key, array in inner.items():
            side, point, antenna = _values(path, key, ("orientation", "accesspoint", "antenna"))
            if not isinstance(array, StoredArray | None):
                raise DorfError(f"{path}: {outer}, {key} holds a {type(array).__name__}, not an array")
            index[subject, gesture, trial, side][point][antenna] = array
    return index


def _values(path: Path, key: Any, names: tuple[str, ...]) -> list[str]:
    """The values in a key such as ``("subject ID: 5", "gesture: left-right", "trial: 1")``."""
    parts = (
        [part.lower().partition(":") for part in key if isinstance(part, str)]
        if isinstance(key, tuple)
        else []
    )
    values = {re.sub(r"[^a-z]", "", name).removesuffix("id"): value.strip() for name, _, value in parts}
    if not all(values.get(name) for name in names):
        raise DorfError(
            f"{path} does not have UTHAMO's layout: a key names {list(values)}, not {list(names)}"
        )
    return [values[name] for name in names]


def _select(what: str, wanted: Wanted, default: str, present: Iterable[str]) -> list[str]:
    available = in_order(present)
    if wanted is None:
        wanted = available if len(available) == 1 else default
    listed = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    chosen = in_order(part.strip().lower() for item in listed for part in str(item).split(","))
    if chosen == ["all"]:
        return available
    if not chosen or not set(chosen) <= set(available):
        raise DorfError(f"the {what} must be among {', '.join(available)}, or all; got {', '.join(chosen)}")
    return chosen
