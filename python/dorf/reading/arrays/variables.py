"""Which of a file's arrays hold the CSI, the clock and the facts about the radio."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf._core.captures import FEWEST_NUMBERS, role_of
from dorf.errors import AmbiguousError, DorfError
from dorf.reading.arrays.tree import Variable, Variables
from dorf.reading.options import Description

_RATES = (
    "fs",
    "samplerate",
    "samplingrate",
    "sampleratehz",
    "samplingratehz",
    "samplingfrequency",
    "packetrate",
    "fps",
    "ratehz",
)
_CARRIERS = ("carrier", "carrierfrequency", "centerfreq", "centerfrequency", "centrefrequency", "fc")
_DURATIONS_S = {"durationms": 1e-3, "durations": 1.0, "durationsec": 1.0, "durationseconds": 1.0}
_PARTNERS = {"real": "imaginary", "amplitude": "phase"}


@dataclass(frozen=True)
class Values:
    """The CSI: one array, or two that hold the parts of its values."""

    names: tuple[str, ...]
    stored: NDArray[Any]
    """The first array, as the file has it."""
    numbers: NDArray[np.float32]
    """With a last axis for the one or two numbers of each value."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def part_names(self) -> list[str]:
        return [] if self.stored.dtype.kind == "c" else list(map(_field, self.names))

    @property
    def is_plain(self) -> bool:
        """Whether the values are complex numbers or amplitudes as they stand."""
        if self.stored.dtype.kind == "c":
            return True
        # The name of amplitudes can give their scale.
        return len(self.names) == 1 and _role(self.names[0]) != "amplitude" and not self.numbers.min() < 0

    def __str__(self) -> str:
        return " and ".join(map(repr, self.names))


def _field(name: str) -> str:
    return name.rpartition(".")[2]


def _dotted(path: str) -> str:
    return path.strip("/").replace("/", ".")


def _role(name: str) -> str | None:
    return role_of(_field(name))


def _listed(variables: Variables) -> str:
    shown = [f"{name!r} {variable.shape}" for name, variable in list(variables.items())[:8]]
    return ", ".join(shown + ["..."] * (len(variables) > 8)) or "nothing"


def csi_name(variables: Variables, description: Description) -> str:
    """The array that is best named for CSI, and among those the complex or the largest."""
    matrices = {
        name: variable
        for name, variable in variables.items()
        if len(variable.shape) >= 2 and variable.size >= FEWEST_NUMBERS and variable.is_numeric
    }
    usual = (answers.get("variable") for answers in description.usual.values())
    wanted = description.given.get("variable") or next(
        (name for name in usual if name and _dotted(name) in matrices), None
    )
    if wanted is not None:
        if (name := _dotted(wanted)) not in matrices:
            raise DorfError(f"it has no matrix named {wanted!r}; it holds {_listed(variables)}")
        return name

    def rank(name: str) -> tuple[bool, bool, bool, bool, int]:
        role, variable = _role(name), matrices[name]
        return (
            _field(name) == "csi",
            variable.kind == "c",
            role is not None,
            role in ("csi", "real"),
            variable.size,
        )

    ranked = sorted(
        (name for name in matrices if _role(name) in (None, "csi", "real", "amplitude")),
        key=rank,
        reverse=True,
    )
    if not ranked:
        if pickled := [name for name, variable in variables.items() if variable.kind == "O"]:
            raise DorfError(
                f"{pickled[0]} holds pickled Python objects, which are never loaded; save plain numbers"
            )
        raise DorfError(f"it holds no matrix of complex CSI or amplitudes, only {_listed(variables)}")
    best = ranked[0]
    rivals = [
        name
        for name in ranked
        if rank(name)[:-1] == rank(best)[:-1] and 2 * matrices[name].size >= matrices[best].size
    ]
    if len(rivals) > 1:
        listed = _listed({name: variables[name] for name in rivals})
        raise AmbiguousError(f"any of {listed} can be the CSI; choose one with variable= (--variable)")
    return best


def beside(variables: Variables, name: str) -> Variables:
    """The variables that can belong with ``name``: not those of other recordings in the same file.

    Those of its own group go by their last name too, and come first.
    """
    path, like = name.split("."), (_role(name), len(variables[name].shape))

    def branch(other: str) -> str:
        shared = len(list(takewhile(bool, map(str.__eq__, path, other.split(".")))))
        return ".".join([*other.split(".")[: shared + 1], ""])

    rivals = [other for other, each in variables.items() if (_role(other), len(each.shape)) == like]
    foreign = tuple(branch(other) for other in rivals if other != name)
    kept = {other: each for other, each in variables.items() if not other.startswith(foreign)}
    near = {_field(other): each for other, each in kept.items() if other.split(".")[:-1] in (path[:-1], path)}
    return near | {other: each for other, each in kept.items() if other not in near}


def values(variables: Variables, name: str) -> Values:
    """The array of this name, joined with its imaginary parts or its phases if the file has those."""
    array, wanted = variables[name].load(), _PARTNERS.get(_role(name) or "", "")
    partners = [
        other
        for other, variable in variables.items()
        if _role(other) == wanted and variable.shape == array.shape and variable.kind in "iuf"
    ]
    with np.errstate(over="ignore", invalid="ignore"):
        if array.dtype.kind == "c":
            return Values((name,), array, array.astype(np.complex64, copy=False)[..., None].view(np.float32))
        if not partners:
            return Values((name,), array, array.astype(np.float32, copy=False)[..., None])
        partner = max(partners, key=lambda other: sum(a == b for a, b in zip(other, name, strict=False)))
        both = np.stack([array, variables[partner].load()], -1, dtype=np.float32, casting="unsafe")
        return Values((name, partner), array, both)


def _vectors(variables: Variables) -> Iterator[tuple[str, Variable]]:
    for name, variable in variables.items():
        if variable.size == max(variable.shape, default=0) > 1 and variable.kind in "iufmM":
            yield name, variable


def clock_lengths(variables: Variables) -> set[int]:
    return {
        vector.size for name, vector in _vectors(variables) if _role(name) == "time" or vector.kind in "mM"
    }


def possible_clocks(
    variables: Variables, columns: dict[str, NDArray[Any]], frames: int
) -> list[tuple[str, str, NDArray[np.float64], bool]]:
    """Each vector with a number per frame: its label, name and readings, and whether they are seconds."""
    vectors = [
        (name, _field(name), each.load().ravel()) for name, each in _vectors(variables) if each.size == frames
    ]
    found = []
    for label, name, vector in vectors + [(number, "", column) for number, column in columns.items()]:
        is_seconds = vector.dtype.kind in "mM"
        readings = (vector - vector[0]) / np.timedelta64(1, "s") if is_seconds else vector
        found.append((label, name, np.ascontiguousarray(readings, np.float64), is_seconds))
    return found


def rssi_dbm(variables: Variables, frames: int) -> NDArray[np.float32] | None:
    named = (
        vector for name, vector in _vectors(variables) if _role(name) == "rssi" and vector.size == frames
    )
    levels = (vector.load().ravel().astype(np.float32) for vector in named)
    return next((level for level in levels if np.all((level < 0) & (level > -128))), None)


def own_number(variables: Variables, name: str) -> float | None:
    """One of the numbers that dorf's own layout names."""
    if (variable := variables.get(name)) is None:
        return None
    if variable.size != 1 or variable.kind not in "iuf":
        raise DorfError(
            f"{name} must be one number, got an array of kind {variable.kind!r} and shape {variable.shape}"
        )
    number = float(variable.load().item())
    return None if name == "carrier_hz" and np.isnan(number) else number


def _numbers(variables: Variables) -> Iterator[tuple[str, str, float]]:
    """Each single number, with its name as it stands and in bare letters."""
    for name, variable in variables.items():
        if variable.size == 1 and variable.kind in "iuf":
            yield name, "".join(filter(str.isalpha, _field(name).lower())), float(variable.load().item())


def rate_hz(variables: Variables, frames: int) -> tuple[str, float] | None:
    """The frame rate, and the name of the number that gives it."""
    if (rate := own_number(variables, "rate_hz")) is not None:
        return "rate_hz", rate
    numbers = list(_numbers(variables))
    rates = [(name, number) for name, letters, number in numbers if letters in _RATES]
    rates += [
        (name, frames / (number * _DURATIONS_S[letters]))
        for name, letters, number in numbers
        if letters in _DURATIONS_S and number > 0
    ]
    # A software radio's sample rate is that of its converter.
    return next(((name, rate) for name, rate in rates if 0.1 <= rate <= 1e5), None)


def carrier_hz(variables: Variables) -> float | None:
    found = (
        number for _, letters, number in _numbers(variables) if letters in _CARRIERS and 2e9 < number < 8e9
    )
    return own_number(variables, "carrier_hz") if "carrier_hz" in variables else next(found, None)
