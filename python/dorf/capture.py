"""The one recording type, whatever the capture format."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dorf._util.checks import check_positive, complex_array, real_array
from dorf._util.notebook import html_table
from dorf.errors import DorfError
from dorf.tones import SPACING_HZ, bandwidth_hz, resolve_tones

Link = tuple[int, int]
"""A receive antenna and a transmit stream."""

_CARRIERS_HZ = (1e8, 1e11)


@dataclass(frozen=True, kw_only=True)
class Group:
    """Frames of a file that share a transmitter and a shape, and so can form one time series."""

    frames: int
    transmitter: str | None
    links: tuple[Link, ...]
    occupied_hz: float
    carrier_hz: float | None
    receiver: int = 0
    """In a table of several receivers, which of them, counted as they appear."""
    tones: int | None = None
    """How many subcarriers such frames use. It tells an ESP32's legacy frames from its HT frames."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CaptureInfo:
    """What is known about the radio and the file. ``None`` means that it was not recorded."""

    format: str
    bandwidth_hz: float
    """The width of the channel around the carrier. The frames may fill less of it: see ``occupied_hz``."""
    carrier_hz: float | None
    subcarriers: NDArray[np.int32]
    """Signed tone numbers, ascending. Tone ``k`` lies ``k * spacing_hz`` from the carrier."""
    links: tuple[Link, ...]
    """The ``(rx, tx)`` of each link."""
    spacing_hz: float = SPACING_HZ
    has_phase: bool = True
    """False for amplitudes. ``csi`` is complex all the same, with no imaginary part."""
    chip: str | None = None
    container: str | None = None
    dialect: str | None = None
    iq_order: str | None = None
    """How the stored values were read: ``"real-first"`` or ``"imaginary-first"``."""
    transmitter: str | None = None
    transmitters: dict[str, int] = field(default_factory=dict)
    """The frames of each transmitter in the file, the commonest first."""
    groups: tuple[Group, ...] = ()
    """Every time series in the file, the longest first. ``read(path, group=i)`` gives another."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Frames of the file that are not in the capture, by reason."""
    skipped: dict[str, int] = field(default_factory=dict)
    """Records without usable CSI, by reason."""
    trailing_bytes: int = 0
    """The bytes of an incomplete last record."""
    unreadable_share: float = 0.0
    """The share of the file's bytes that are damaged, as by zeros, or lie after its last whole record."""
    layout: tuple[str, ...] = ()
    """How a table or an array was read: where its clock and values are, and the order of its tones."""
    reading: dict[str, dict[str, str]] = field(default_factory=dict)
    """The same as options of ``dorf.read``, under a name for the file's form. ``like=`` takes it."""
    doubts: tuple[str, ...] = ()
    """Always empty, since a file that can be read in two ways raises ``AmbiguousError``."""
    corrected: str | None = None
    """What dorf 0.1.0 misread in this file. A model of that release learned from other values than these."""

    @property
    def occupied_hz(self) -> float:
        """The width of the narrowest channel that holds the tones."""
        return float(bandwidth_hz(self.subcarriers, self.spacing_hz))


@dataclass(frozen=True, eq=False, repr=False)
class Capture:
    """CSI of one transmitter and one frame shape, as one receiver saw it.

    It checks that its arrays are finite and agree with each other and with ``info``, also in
    ``dataclasses.replace``.
    """

    csi: NDArray[np.complex64]
    """Shaped (link, subcarrier, time). The receiver's gain control makes its level no measure of power."""
    times: NDArray[np.float64] | None
    """Seconds from the first frame; ``None`` for an array that came without a clock."""
    info: CaptureInfo
    rssi_dbm: NDArray[np.float32] | None = None
    """Each frame's received power, where the format records it."""

    def __post_init__(self) -> None:
        csi, described = np.asarray(self.csi), (len(self.info.links), len(self.info.subcarriers))
        if csi.shape[:-1] != described:
            raise DorfError(
                f"csi has shape {csi.shape}, but its info lists {described} links and subcarriers"
            )
        frames = csi.shape[-1]
        if not frames:
            return
        if csi.dtype.kind in "iuf" and not self.info.has_phase:
            csi = _amplitudes(csi)
        vars(self)["csi"] = complex_array(csi, "csi", ("link", "subcarrier", "time"))
        if self.times is not None:
            vars(self)["times"] = real_array(self.times, "times", ("time",), np.float64)
        for name in ("times", "rssi_dbm"):
            if (values := getattr(self, name)) is not None and np.shape(values) != (frames,):
                raise DorfError(
                    f"{name} has shape {np.shape(values)}, but the last axis, time, has {frames} frames"
                )

    @classmethod
    def unchecked(
        cls,
        csi: NDArray[np.complex64],
        times: NDArray[np.float64] | None,
        info: CaptureInfo,
        rssi_dbm: NDArray[np.float32] | None = None,
    ) -> "Capture":
        """A capture of arrays that are known to be sound, such as a parser's, without a pass over them."""
        capture = object.__new__(cls)
        vars(capture).update(csi=csi, times=times, info=info, rssi_dbm=rssi_dbm)
        return capture

    def take(self, frames: slice | ArrayLike) -> "Capture":
        """The frames that a slice, indices or a mask picks. Their times count from the first of them.

        >>> first_second = capture.take(capture.times < 1)
        """
        kept = np.arange(self.csi.shape[-1])[frames if isinstance(frames, slice) else np.asarray(frames)]
        times = None if self.times is None else self.times[kept] - self.times[kept[:1]]
        rssi_dbm = None if self.rssi_dbm is None else self.rssi_dbm[kept]
        return Capture.unchecked(self.csi.take(kept, axis=-1), times, self.info, rssi_dbm)

    def __repr__(self) -> str:
        links, tones, frames = self.csi.shape
        duration = f", {self.times[-1] - self.times[0]:.2f} s" if self.times is not None and frames else ""
        return (
            f"<Capture {self.info.format}: {links} links x {tones} subcarriers x {frames} frames{duration}>"
        )

    def _repr_html_(self) -> str:
        info = self.info
        facts = {
            "chip": info.chip,
            "values": "complex" if info.has_phase else "amplitudes",
            "clock": "none" if self.times is None else "yes",
            "carrier": f"{info.carrier_hz / 1e9:g} GHz" if info.carrier_hz else "not recorded",
            "bandwidth": f"{info.bandwidth_hz / 1e6:g} MHz",
            "transmitter": info.transmitter,
        }
        known = {name: value for name, value in facts.items() if value}
        return html_table(repr(self).strip("<>"), known, [known.values()])

    @classmethod
    def from_array(
        cls,
        csi: ArrayLike,
        *,
        times: ArrayLike | None = None,
        rate_hz: float | None = None,
        carrier_hz: float | None = None,
        subcarriers: ArrayLike | None = None,
        links: ArrayLike | None = None,
        spacing_hz: float = SPACING_HZ,
    ) -> "Capture":
        """Wrap a (link, subcarrier, time) array, timed by ``times`` or an even ``rate_hz``.

        Real values are amplitudes. Without ``subcarriers`` the tone numbers follow from their count,
        and a full FFT keeps all its tones. ``links`` is the ``(rx, tx)`` of each link; by default each has an
        antenna of its own.

        >>> Capture.from_array(np.ones((1, 52, 300)), rate_hz=100).info.has_phase
        False
        """
        is_real = _is_real(csi)
        values, tones = resolve_tones(_amplitudes(csi) if is_real else csi, subcarriers)
        if values.ndim != 3:
            raise DorfError(f"csi must be shaped (link, subcarrier, time), got shape {values.shape}")
        spacing_hz = check_positive(spacing_hz, "spacing_hz")
        if not 1e3 <= spacing_hz <= 1e7:
            raise DorfError(f"spacing_hz must be in Hz, such as 312500 or 78125, got {spacing_hz:g}")
        info = array_info(
            tones,
            len(values) if links is None else _links(links, len(values)),
            checked_carrier(carrier_hz),
            spacing_hz,
        )
        info = replace(info, has_phase=not (is_real or _are_cast_amplitudes(values)))
        return cls.unchecked(values, array_times(times, rate_hz, values.shape), info)


Recording = tuple[Capture, ...]
"""One trial: a capture from each of its receivers."""


def checked_carrier(carrier_hz: float | None) -> float | None:
    """``carrier_hz`` if it is a radio frequency in Hz, or ``None``."""
    if carrier_hz is None:
        return None
    carrier_hz = check_positive(carrier_hz, "the carrier")
    if _CARRIERS_HZ[0] <= carrier_hz <= _CARRIERS_HZ[1]:
        return carrier_hz
    units = {"GHz": 1e9, "MHz": 1e6, "kHz": 1e3}
    hints = [
        f"for {carrier_hz:.10g} {unit}, give {carrier_hz * scale / 1e9:.10g}e9"
        for unit, scale in units.items()
        if 2e9 <= carrier_hz * scale <= 8e9
    ]
    raise DorfError(f"the carrier must be in Hz, got {carrier_hz:.10g}: {(hints or ['such as 5.32e9'])[0]}")


def array_info(
    tones: NDArray[np.int32],
    links: tuple[Link, ...] | int,
    carrier_hz: float | None = None,
    spacing_hz: float = SPACING_HZ,
) -> CaptureInfo:
    """The description of a bare array. A count of ``links`` gives each an antenna of its own."""
    return CaptureInfo(
        format="array",
        bandwidth_hz=float(bandwidth_hz(tones, spacing_hz)),
        carrier_hz=carrier_hz,
        subcarriers=tones,
        links=tuple((rx, 0) for rx in range(links)) if isinstance(links, int) else links,
        spacing_hz=spacing_hz,
    )


def array_times(
    times: ArrayLike | None, rate_hz: float | None, shape: tuple[int, ...]
) -> NDArray[np.float64] | None:
    if times is None:
        return None if rate_hz is None else np.arange(shape[-1]) / check_positive(rate_hz, "rate_hz")
    if rate_hz is not None:
        raise DorfError("give times or rate_hz, not both")
    seconds = real_array(times, "times", ("time",), np.float64)
    if seconds.shape != shape[-1:]:
        raise DorfError(
            f"times has shape {seconds.shape}, but csi of shape {shape} has {shape[-1]} frames when read in "
            f"the axis order (link, subcarrier, time)"
        )
    return seconds - seconds[0]


def _is_real(values: ArrayLike) -> bool:
    try:
        return np.asarray(values).dtype.kind in "iuf"
    except ValueError:
        return False


def _amplitudes(values: ArrayLike) -> NDArray[np.complex64]:
    amplitudes = real_array(values, "csi", ("subcarrier", "time"))
    if (lowest := amplitudes.min()) < 0:
        raise DorfError(
            f"real csi is taken as amplitudes, but it goes down to {lowest:g}. For decibels give "
            f"10 ** (csi / 20), and for real and imaginary parts give complex values"
        )
    return amplitudes.astype(np.complex64)


def _are_cast_amplitudes(csi: NDArray[np.complex64]) -> bool:
    """Whether a channel that changes has only positive real values, as no measured one has."""
    if csi[..., 0].imag.any() or csi.imag.any():
        return False
    return bool(csi.real.min() >= 0 and (csi != csi[..., :1]).any())


def _links(links: ArrayLike, count: int) -> tuple[Link, ...]:
    pairs = real_array(links, "links", ("link", "2"), np.float64)
    if pairs.shape != (count, 2):
        raise DorfError(f"links must be an (rx, tx) pair for each of {count} links, got shape {pairs.shape}")
    if np.any((pairs < 0) | (pairs != np.round(pairs))) or len(np.unique(pairs, axis=0)) < count:
        raise DorfError("links must be different (rx, tx) pairs of whole numbers from 0")
    return tuple((int(rx), int(tx)) for rx, tx in pairs)
