"""Which of a file's arrays hold the CSI, the clock and the facts about the radio."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dorf._core.captures import FEWEST_NUMBERS, read_clock, role_of
from dorf.errors import DorfError
from dorf.reading.arrays.tree import Variables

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
_PARTNERS = {"real": ("imaginary", "complex"), "amplitude": ("phase", "polar")}


@dataclass(frozen=True)
class Values:
    """The CSI as real numbers. With ``parts``, the two of each value lie side by side along a last axis."""

    names: tuple[str, ...]
    numbers: NDArray[np.float32]
    parts: str | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape[:-1]

    def __str__(self) -> str:
        return " and ".join(map(repr, self.names))


@dataclass(frozen=True)
class Clock:
    name: str
    frames: int
    seconds: NDArray[np.float64] | None
    unit: str
    """Without ``seconds``, why the unit is open."""


def _field(name: str) -> str:
    return name.rpartition(".")[2]


def _role(name: str) -> str | None:
    return role_of(_field(name))


def _listed(variables: Variables) -> str:
    shown = [f"{name!r} {variable.shape}" for name, variable in list(variables.items())[:8]]
    return ", ".join(shown + ["..."] * (len(variables) > 8)) or "nothing"


def csi_name(variables: Variables, wanted: str | None) -> str:
    """The array that is best named for CSI, and among those the complex or the largest."""
    matrices = {
        name: variable
        for name, variable in variables.items()
        if len(variable.shape) >= 2 and variable.size >= FEWEST_NUMBERS and variable.is_numeric
    }
    if wanted is not None:
        if (name := str(wanted).strip("/").replace("/", ".")) not in matrices:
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
        (name for name in matrices if _role(name) in (None, "csi", "real", "amplitude", "decibels")),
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
        raise DorfError(f"any of {listed} can be the CSI; choose one with variable= (--variable)")
    return best


def values(variables: Variables, name: str) -> Values:
    """The array of this name, joined with its imaginary parts or its phases if the file has those."""
    array, role = variables[name].load(), _role(name)
    with np.errstate(over="ignore", invalid="ignore"):
        if array.dtype.kind == "c":
            return Values(
                (name,), array.astype(np.complex64, copy=False)[..., None].view(np.float32), "complex"
            )
        wanted, parts = _PARTNERS.get(role or "", (None, None))
        partners = [
            other
            for other, variable in variables.items()
            if wanted and _role(other) == wanted and variable.shape == array.shape and variable.kind in "iuf"
        ]
        if partners:
            partner = max(partners, key=lambda other: sum(a == b for a, b in zip(other, name, strict=False)))
            return Values(
                (name, partner),
                np.stack([array, variables[partner].load()], -1, dtype=np.float32, casting="unsafe"),
                parts,
            )
        numbers = array.astype(np.float32, copy=False)
    if array.ndim > 2 and array.shape[-1] == 2 and np.mean(numbers[..., 1] < 0) > 0.1:
        return Values((name,), numbers, None)
    return Values((name,), numbers[..., None], "decibels" if role == "decibels" else None)


def _vectors(variables: Variables, role: str, lengths: tuple[int, ...]) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, variable in variables.items():
        is_vector = variable.size in lengths and variable.size == max(variable.shape, default=0) > 1
        if is_vector and variable.kind in "iufM" and _role(name) == role:
            yield name, variable.load().ravel()


def clock(variables: Variables, lengths: tuple[int, ...]) -> Clock | None:
    """A clock with one of these ``lengths``: the radio's if there is one, and otherwise the host's."""
    for role in ("radio time", "time"):
        for name, vector in _vectors(variables, role, lengths):
            if vector.dtype.kind == "M":
                return Clock(name, len(vector), (vector - vector[0]) / np.timedelta64(1, "s"), "dates")
            if read := read_clock(_field(name), vector.astype(np.float64)):
                return Clock(name, len(vector), *read)
    return None


def rssi_dbm(variables: Variables, frames: int) -> NDArray[np.float32] | None:
    levels = (vector.astype(np.float32) for _, vector in _vectors(variables, "rssi", (frames,)))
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
