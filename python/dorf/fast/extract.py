"""From CSI to motion in one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, TypedDict, Unpack, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._core import stages
from dorf._util.checks import check_positive, one_of
from dorf.capture import Capture, array_info, array_times, checked_carrier
from dorf.errors import DorfError
from dorf.fast._arrays import flat
from dorf.fast._trial import CoreCapture, checked
from dorf.fast.clock import checked_rate
from dorf.fast.fit import Fit, FitSettings, stacked
from dorf.fast.presets import WINDOW_S, Preset
from dorf.fast.sphere import checked_grid, project_sphere
from dorf.tones import LIGHT_M_S, resolve_tones

SMOOTHING_S = 0.04
MAX_SMOOTHING_S = 1.0
SEARCH_HZ = 100.0
# Trials per call of the core: enough to fill the threads, few enough for their results to stay in the cache.
_TRIALS_PER_THREAD = 16


@dataclass(frozen=True, eq=False, repr=False)
class Motion(Fit):
    """Each link's 3D velocity, and the projections that it was fitted to. ``np.asarray`` gives the field.

    Arrays lead with (..., link). Velocities are rates of path length: a hand moves at least half as fast.
    """

    projections: NDArray[np.float32]
    """Shaped (..., link, time, bin)."""
    weights: NDArray[np.float32]
    """Shaped (..., link, bin); 0 for a bin that was left out."""
    radial_velocity: NDArray[np.float32]
    """Shaped (..., link, time): how fast the link's moving path shortens; NaN for amplitudes."""
    energy: NDArray[np.float32]
    """Shaped (..., link, time): the power of the moving paths, as a share of the channel's."""
    times: NDArray[np.float64]
    """Seconds from the first frame, or sample numbers if the rate is unknown."""
    rate_hz: float | None
    units: str
    """Of ``velocity`` and ``projections``: m/s, wavelengths/s, wavelengths/sample or arbitrary."""
    radial_units: str
    grid: int

    @property
    def field(self) -> NDArray[np.float32]:
        """Shaped (..., link, time, M, 2M), and built at each access."""
        return project_sphere(self.velocity, grid=self.grid)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.field, dtype)

    def __repr__(self) -> str:
        return f"<Motion: velocity shaped {self.velocity.shape}, in {self.units}>"


class Options(TypedDict, total=False):
    preset: Preset
    projections: Literal["doppler", "change"]
    rate_hz: float | None
    carrier_hz: float | None
    times: ArrayLike | None
    subcarriers: ArrayLike | None
    grid: int
    window_s: float
    smoothing_s: float
    search_hz: float | None
    rounds: int | None
    epsilon: float | None
    seed: int


@overload
def extract_dorf(csi: Capture | NDArray[Any], **options: Unpack[Options]) -> Motion: ...
@overload
def extract_dorf(csi: Sequence[Capture], **options: Unpack[Options]) -> list[Motion]: ...
def extract_dorf(
    csi: Capture | NDArray[Any] | Sequence[Capture],
    *,
    preset: Preset = "default",
    projections: Literal["doppler", "change"] = "doppler",
    rate_hz: float | None = None,
    carrier_hz: float | None = None,
    times: ArrayLike | None = None,
    subcarriers: ArrayLike | None = None,
    grid: int = 8,
    window_s: float = WINDOW_S,
    smoothing_s: float = SMOOTHING_S,
    search_hz: float | None = SEARCH_HZ,
    rounds: int | None = None,
    epsilon: float | None = None,
    seed: int = 0,
) -> Motion | list[Motion]:
    """The motion in a capture, a complex (..., link, subcarrier, time) array, or each of a list of captures.

    ``rate_hz`` is the rate of an array without ``times``; anything with a clock is resampled to it.
    ``carrier_hz`` replaces a capture's. ``projections="change"`` fits the real and imaginary parts of each
    bin's rate of change, smoothed over ``smoothing_s``, in place of its Doppler shift. ``rounds``,
    ``epsilon`` and ``seed`` are those of ``fit_motion``. The paper's preset searches for peaks ``search_hz``
    times a second or more, and interpolates between; ``None`` searches at every frame.

    >>> motion = dorf.fast.extract_dorf(dorf.simulate.gesture("circle").capture)
    >>> motion.field.shape
    (3, 500, 8, 16)
    """
    is_change = one_of(projections, "projections", ("doppler", "change")) == "change"
    if check_positive(smoothing_s, "smoothing_s") > MAX_SMOOTHING_S:
        raise DorfError(f"smoothing_s is in seconds, at most {MAX_SMOOTHING_S:g}; got {smoothing_s:g}")
    job = _Job(
        window_s=check_positive(window_s, "window_s"),
        smoothing_s=smoothing_s if is_change else None,
        rate_hz=None if rate_hz is None else checked_rate(rate_hz),
        search_hz=None if search_hz is None else check_positive(search_hz, "search_hz"),
        carrier_hz=checked_carrier(carrier_hz),
        grid=checked_grid(grid),
        fit=FitSettings.of(preset, rounds, epsilon, seed),
    )
    if isinstance(csi, Capture) or (isinstance(csi, Sequence) and csi and isinstance(csi[0], Capture)):
        if times is not None or subcarriers is not None:
            raise DorfError("times= and subcarriers= are for arrays: a capture has its own")
        motions = job.motions(map(checked, [csi] if isinstance(csi, Capture) else csi))
        return next(motions) if isinstance(csi, Capture) else list(motions)
    values, tones = resolve_tones(cast(ArrayLike, csi), subcarriers)
    if values.ndim < 3:
        raise DorfError(f"csi must be shaped (..., link, subcarrier, time), got shape {values.shape}")
    trials = flat(values, 3)
    seconds, info = array_times(times, None, trials.shape[1:]), array_info(tones, trials.shape[1])
    motions = job.motions(Capture.unchecked(trial, seconds, info) for trial in trials)
    return next(motions) if values.ndim == 3 else _batch(motions, values.shape[:-3])


@dataclass(frozen=True, kw_only=True)
class _Job:
    window_s: float
    smoothing_s: float | None
    rate_hz: float | None
    search_hz: float | None
    carrier_hz: float | None
    grid: int
    fit: FitSettings

    def motions(self, captures: Iterator[Capture]) -> Iterator[Motion]:
        while chunk := list(islice(captures, _TRIALS_PER_THREAD * stages.threads())):
            trials, units = zip(*map(self._trial, chunk), strict=True)
            results = stages.extract_dorf(
                list(trials), self.window_s, self.smoothing_s, self.rate_hz, self.search_hz, self.fit
            )
            for trial, unit, (projections, links, rate_hz) in zip(trials, units, results, strict=True):
                arrays = stacked(links, (len(links),))
                if not trial.radio.has_phase:
                    arrays["radial_velocity"][:] = np.nan
                yield Motion(
                    **arrays,
                    projections=projections.swapaxes(-1, -2),
                    times=np.arange(projections.shape[-1]) / (1.0 if trial.wavelength is None else rate_hz),
                    rate_hz=None if trial.wavelength is None else rate_hz,
                    units=unit if self.smoothing_s is None else "arbitrary",
                    radial_units=unit,
                    grid=self.grid,
                )

    def _trial(self, capture: Capture) -> tuple[CoreCapture, str]:
        if self.smoothing_s is None and not capture.info.has_phase:
            raise DorfError(
                "a signed velocity needs phase, and the capture holds amplitudes only: the projections "
                '"change" and dorf.fast.spectrogram work without it'
            )
        if capture.times is None and self.rate_hz is None:
            return CoreCapture.of(capture), "wavelengths/sample"
        if capture.times is None and self.rate_hz is not None:
            capture = replace(capture, times=np.arange(capture.csi.shape[-1]) / self.rate_hz)
        if carrier_hz := self.carrier_hz or capture.info.carrier_hz:
            return CoreCapture.of(capture, LIGHT_M_S / carrier_hz), "m/s"
        return CoreCapture.of(capture, 1.0), "wavelengths/s"


def _batch(motions: Iterator[Motion], leading: tuple[int, ...]) -> Motion:
    """Motions of one shape and one clock as one, with the axes ``leading``."""
    arrays: dict[str, Any] = {}
    for index, motion in zip(np.ndindex(leading), motions, strict=True):
        for name, array in vars(motion).items():
            if isinstance(array, np.ndarray) and name != "times":
                if name not in arrays:
                    arrays[name] = np.empty_like(array, shape=leading + array.shape)
                arrays[name][index] = array
    return replace(motion, **arrays)
