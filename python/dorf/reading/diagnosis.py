"""Whether a capture is fit for sensing, and what is wrong with it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dorf.capture import Capture
from dorf.errors import DorfError

if TYPE_CHECKING:
    from dorf.fast import Timing

_SLOW_HZ = 50
"""Below this rate a hand at 0.7 m/s aliases at 5 GHz."""
_SPARSE_HZ = 12
"""Below this rate no stretch can be used, with gaps or without."""
_USABLE_S = 1.0
"""A stretch without a gap must last this long to hold a gesture."""
_NOTABLE_SHARE = 0.1
_FROZEN_SHARE = 0.9
_EMPTY_SHARE = 0.9
"""A 20 MHz frame in an FFT of 160 MHz leaves nearly this share of the values at zero."""
_COHERENT = 0.35
"""Each tone of a channel predicts the next at least this well. Noise reaches about 0.15."""
_SAMPLED_FRAMES = 64
_FEWEST_BURSTS = 4
_MOST_NAMED = 4


@dataclass(frozen=True, kw_only=True)
class Bursts:
    """Frames that come in groups, with pauses between them."""

    frames: float
    """The mean number in a burst."""
    period_s: float
    spread: bool
    """Whether only the timestamps were bunched, so that every stage puts the frames back on their beat."""


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """What ``dorf info`` says of a capture. Its times are those that extraction uses."""

    frames: int
    distinct_frames: int
    """Those that differ from the frame before."""
    duration_s: float | None
    rate_hz: float | None
    """One over the typical time between frames: their median step, weighted by its length, outside gaps.

    The CSI is resampled to this rate. Frames that come in bursts or in pairs do not raise it.
    """
    mean_rate_hz: float | None
    """All frames over the whole duration, with its gaps. ``dorf monitor`` counts so over two seconds."""
    gaps: int
    gaps_s: float
    longest_gap_s: float
    stretches: tuple[tuple[float, float], ...]
    """The start and end of each second or more without a gap."""
    bursts: Bursts | None
    repeated_timestamps: int
    steps_back: int
    restarts: int
    rssi_dbm: float | None
    faults: tuple[str, ...]
    """Why it is not fit for sensing, the gravest first."""
    notes: tuple[str, ...]

    @property
    def fit_for_sensing(self) -> bool:
        return not self.faults

    @property
    def reason(self) -> str | None:
        return "; ".join(self.faults) or None

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "fit_for_sensing": self.fit_for_sensing, "reason": self.reason}


def diagnose(capture: Capture) -> Diagnosis:
    """Judge a capture's clock and its values.

    >>> diagnosis = dorf.reading.diagnose(dorf.read("wave.pcap"))
    >>> print(diagnosis.reason or "fit", diagnosis.notes)
    """
    from dorf.fast import check_clock, timing_of

    timing, faults = None, []
    try:
        timing = timing_of(capture)
        check_clock(capture)
    except DorfError as error:
        faults.append(str(error))
    frames, distinct = capture.csi.shape[-1], _distinct_frames(capture.csi)
    stretches = () if timing is None else _stretches(timing)
    bursts = None if timing is None else _bursts(timing)
    notes = list(_clock_notes(capture, timing, bursts))
    if timing and timing.rate_hz >= _SPARSE_HZ and timing.lost_s > _NOTABLE_SHARE * timing.duration_s:
        is_fault = timing.lost_s > timing.duration_s / 2
        (faults if is_fault else notes).append(_gaps_text(timing, stretches))
    faults += _value_faults(capture, distinct)
    notes += _value_notes(capture, distinct)
    # Damage explains the gaps and the shortness that it causes, so it is named first.
    for share, text in _losses(capture):
        if share > 0.5:
            faults.insert(0, text)
        elif share > _NOTABLE_SHARE:
            notes.append(text)

    span_s = None if capture.times is None else float(np.ptp(capture.times))
    steps = np.zeros(0) if capture.times is None else np.diff(capture.times)
    rssi_dbm = np.zeros(0) if capture.rssi_dbm is None else capture.rssi_dbm[np.isfinite(capture.rssi_dbm)]
    return Diagnosis(
        frames=frames,
        distinct_frames=distinct,
        duration_s=timing.duration_s if timing else span_s,
        rate_hz=timing.rate_hz if timing else None,
        mean_rate_hz=float(f"{(frames - 1) / timing.duration_s:.4g}") if timing else None,
        gaps=len(timing.gaps) if timing else 0,
        gaps_s=timing.lost_s if timing else 0.0,
        longest_gap_s=timing.longest_gap_s if timing else 0.0,
        stretches=stretches,
        bursts=bursts,
        repeated_timestamps=int(np.sum(steps == 0)),
        steps_back=int(np.sum(steps < 0)),
        restarts=timing.restarts if timing else 0,
        rssi_dbm=round(float(rssi_dbm.mean()), 1) if len(rssi_dbm) else None,
        faults=tuple(faults),
        notes=tuple(notes),
    )


def check_values(capture: Capture) -> None:
    """Raise a ``DorfError`` for CSI that is empty, frozen or noise, whose velocities would be false."""
    for fault in _value_faults(capture, _distinct_frames(capture.csi)):
        raise DorfError(fault)


def _stretches(timing: "Timing") -> tuple[tuple[float, float], ...]:
    return tuple((start, end) for start, end in timing.runs.tolist() if end - start >= _USABLE_S)


def _gaps_text(timing: "Timing", stretches: tuple[tuple[float, float], ...]) -> str:
    share = timing.lost_s / timing.duration_s
    longest = sorted(sorted(stretches, key=lambda run: run[0] - run[1])[:_MOST_NAMED])
    named = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in longest)
    more = f" and {len(stretches) - len(longest):,} shorter" if len(stretches) > len(longest) else ""
    start, end = max(timing.runs.tolist(), key=lambda run: run[1] - run[0])
    usable = f"the stretches that can be used are {named}{more}"
    if not stretches:
        usable = f"the longest stretch, {start:.2f} to {end:.2f} s, is too short for a gesture"
    return f"{'most' if share > 0.5 else 'part'} of the time has no frames ({share:.0%}), and {usable}"


def _bursts(timing: "Timing") -> Bursts | None:
    if timing.burst_s is not None:
        return Bursts(frames=round(timing.burst_s * timing.rate_hz, 1), period_s=timing.burst_s, spread=True)
    steps = np.diff(timing.times)
    is_pause = steps > 8 * np.median(steps)
    count = int(is_pause.sum()) + 1
    if count < _FEWEST_BURSTS or steps[is_pause].sum() < timing.duration_s / 2:
        return None
    return Bursts(
        frames=round(len(timing.times) / count, 1), period_s=timing.duration_s / count, spread=False
    )


def _clock_notes(capture: Capture, timing: "Timing | None", bursts: Bursts | None) -> Iterator[str]:
    if capture.times is None:
        yield "the file has no clock, so times count in samples: give --rate for seconds"
    elif timing is None and len(capture.times) > 1:
        yield "if the frames came at an even rate, --rate replaces the clock"
    elif capture.info.carrier_hz is None and capture.info.has_phase:
        yield "the file records no carrier: give --carrier for velocities in m/s"
    if bursts:
        pattern = f"in bursts of about {max(2, bursts.frames):.0f} every {1e3 * bursts.period_s:.0f} ms"
        if bursts.spread:
            yield f"the frames are stamped {pattern}, and are put back on their beat"
        else:
            yield f"the frames come {pattern}: send packets at a steady rate"
    if timing and timing.rate_hz < _SLOW_HZ:
        yield f"under {_SLOW_HZ} frames/s, fast motion aliases; aim for a steady 100 or more"
    if timing and timing.restarts:
        yield f"the clock starts again, so it holds {timing.restarts + 1} runs, which are read as one"
    if len(capture.info.transmitters) > 1:
        yield "transmitters are never mixed: choose another with --transmitter"
    if len({group.receiver for group in capture.info.groups}) > 1:
        yield "receivers are never mixed: choose another with --group"
    modes = [group for group in capture.info.groups if group.transmitter == capture.info.transmitter]
    if capture.info.format == "esp32" and modes and capture.csi.shape[-1] > modes[0].frames:
        yield "the transmitter changes its mode, so each frame's LLTF is read: choose one mode with --group"


def _losses(capture: Capture) -> Iterator[tuple[float, str]]:
    """The share of the file, of its frames and of their values that holds nothing, each with its text."""
    share = capture.info.unreadable_share
    yield share, f"{share:.0%} of the file cannot be read: it is damaged, or filled with zero bytes"
    blank = capture.info.left_out.get("all zero", 0)
    frames = blank + capture.csi.shape[-1]
    yield blank / frames, f"{blank:,} of {frames:,} frames hold only zeros, and are left out"
    is_zero = _zeros_of_best_link(capture.csi)
    if is_zero.mean() <= _EMPTY_SHARE:
        # Nulls and the unused part of a band are always zero, and are no loss.
        share = float(is_zero[~is_zero.all(axis=1)].mean())
        yield share, f"{share:.0%} of the CSI's values are zero"


def _zeros_of_best_link(csi: NDArray[np.complex64]) -> NDArray[np.bool_]:
    """Where a sample of the link with the fewest zeros is zero, shaped (subcarrier, time)."""
    # Evenly spaced frames could all fall on zeros that come at a fixed period.
    frames = np.random.default_rng(0).integers(csi.shape[-1], size=4 * _SAMPLED_FRAMES)
    is_zero: NDArray[np.bool_] = csi[..., frames] == 0
    return is_zero[int(is_zero.sum(axis=(1, 2)).argmin())]


def _distinct_frames(csi: NDArray[np.complex64]) -> int:
    # Nearly all frames differ in their first tone already.
    repeats = np.flatnonzero(csi[0, 0, 1:] == csi[0, 0, :-1])
    for tone in csi.reshape(-1, csi.shape[-1]):
        if not len(repeats := repeats[tone[repeats + 1] == tone[repeats]]):
            break
    return csi.shape[-1] - len(repeats)


def _sample(csi: NDArray[np.complex64]) -> NDArray[np.complex128]:
    return csi[..., :: max(1, csi.shape[-1] // _SAMPLED_FRAMES)].astype(np.complex128)


def _value_faults(capture: Capture, distinct: int) -> Iterator[str]:
    frames = capture.csi.shape[-1]
    if (zeros := _zeros_of_best_link(capture.csi).mean()) > _EMPTY_SHARE:
        yield f"the CSI is nearly empty: {zeros:.0%} of its values are zero"
        return
    if distinct == 1 < frames:
        yield f"the CSI never changes: all {frames:,} frames are the same, as when a driver is stuck"
    elif 1 - distinct / frames > _FROZEN_SHARE:
        yield f"the CSI hardly changes: {frames - distinct:,} of {frames:,} frames repeat the one before"
    sample = _sample(capture.csi)
    if capture.info.has_phase and sample.shape[1] >= 24:
        # Broadcom's nulls would outweigh all other tones, so only phases count.
        phases = sample / np.maximum(np.abs(sample), 1e-30)
        coherence = np.abs(np.mean(phases[:, 1:] * phases[:, :-1].conj(), axis=1))
        if np.median(coherence, axis=-1).max() < _COHERENT:
            yield "the values are like noise from tone to tone: the signal is too weak, or it is misread"


def _value_notes(capture: Capture, distinct: int) -> Iterator[str]:
    frames, sample, info = capture.csi.shape[-1], _sample(capture.csi), capture.info
    if not info.has_phase:
        yield "it holds amplitudes only: recognition works, but signed velocity and antenna ratios need phase"
    if _NOTABLE_SHARE < 1 - distinct / frames <= _FROZEN_SHARE:
        yield f"{frames - distinct:,} of {frames:,} frames repeat the one before"
    is_zero = np.count_nonzero(sample, axis=(0, 2)) == 0
    if is_zero.any() and len(is_zero) not in (64, 128, 256):
        yield f"{is_zero.sum()} subcarriers are always zero, so their order may be wrong"
    parts = np.maximum(np.abs(sample.real), np.abs(sample.imag))
    clipped = float(np.mean(parts >= 127))
    if info.has_phase and parts.max() in (127, 128) and clipped > _NOTABLE_SHARE:
        yield f"{clipped:.0%} of the values are clipped at 127: lower the gain, or move the radios apart"
