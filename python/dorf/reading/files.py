"""Reading a whole capture file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedReader

import numpy as np

from dorf._core.captures import Parser
from dorf._util.checks import check_int, check_positive
from dorf._util.files import StrPath
from dorf.capture import Capture, CaptureInfo, Group, checked_carrier
from dorf.errors import DorfError
from dorf.reading import npz, options
from dorf.reading.frames import Frames

MAX_FILE_BYTES = 4 << 30
# Small enough to stay in the CPU's cache on its way through the parser.
_CHUNK_BYTES = 1 << 18


def read(
    path: StrPath,
    *,
    carrier_hz: float | None = None,
    transmitter: str | None = None,
    shape: tuple[int, int] | None = None,
    group: int | None = None,
    rate_hz: float | None = None,
    iq_order: str | None = None,
    chip: str | None = None,
) -> Capture:
    """Read a capture file, ready for sensing: one transmitter, one frame shape, and only tones with signal.

    Args:
        path: A Nexmon, Intel 5300, Atheros, ESP32, FeitCSI, PicoScenes or npz file, whatever its extension.
        carrier_hz: The frequency of tone 0. It replaces the file's, if that records one.
        transmitter: The MAC address to read, in place of the commonest.
        shape: The numbers of ``(receive antennas, streams)`` to read, in place of the commonest.
        group: The place in ``info.groups`` to read. It also tells widths and channels apart.
        rate_hz: An even frame rate to use in place of the file's clock.
        iq_order: ``"real-first"`` or ``"imaginary-first"``, for firmware that departs from its header.
        chip: The chip of a Nexmon capture whose header names the wrong one.

    Raises:
        DorfError: The file holds nothing usable, or not what was asked for. The message says what it holds.
    """
    carrier_hz = checked_carrier(carrier_hz)
    rate_hz = None if rate_hz is None else check_positive(rate_hz, "rate_hz")
    group = None if group is None else check_int(group, "group", 0, 2**31)
    choice = options.mac_address(transmitter), options.antennas(shape), group
    with _opened(path) as file:
        if npz.is_archive(file):
            npz.refuse(transmitter=transmitter, shape=shape, group=group, iq_order=iq_order, chip=chip)
            capture = npz.load(file, MAX_FILE_BYTES, carrier_hz)
        else:
            parser = _parse(file, iq_order, chip)
            arrays, radio, groups, left_out = parser.capture(*choice)
            radio["carrier_hz"] = carrier_hz or radio["carrier_hz"]
            listed = tuple(Group(**fields) for fields in groups)
            info = CaptureInfo(**parser.summary(), **radio, groups=listed, left_out=left_out)
            capture = Capture.unchecked(**arrays, info=info)
    return replace(capture, times=np.arange(capture.csi.shape[-1]) / rate_hz) if rate_hz else capture


def read_frames(path: StrPath, *, iq_order: str | None = None, chip: str | None = None) -> Frames:
    """Read every frame of a capture file as it is stored, whatever its transmitter or shape.

    The options are those of :func:`read`.
    """
    with _opened(path) as file:
        if npz.is_archive(file):
            npz.refuse(iq_order=iq_order, chip=chip)
            return Frames.of_capture(npz.load(file, MAX_FILE_BYTES))
        return Frames.of_parser(_parse(file, iq_order, chip))


@contextmanager
def _opened(path: StrPath) -> Iterator[BufferedReader]:
    """The open file. An error inside the block gets its name."""
    if not isinstance(path, str | os.PathLike):
        raise DorfError(f"expected the path of a capture file, got {type(path).__name__}")
    with open(path, "rb") as file:  # noqa: PTH123 (making a Path costs as much as parsing 10 kB)
        try:
            yield file
        except DorfError as error:
            raise DorfError(f"{os.fspath(path)}: {error}") from None


def _parse(file: BufferedReader, iq_order: str | None, chip: str | None) -> Parser:
    size = os.fstat(file.fileno()).st_size
    parser = Parser(options.chip_name(chip), options.imaginary_first(iq_order), size)
    received = 0
    while chunk := file.read(_CHUNK_BYTES):
        # A pipe has no size until it ends.
        received += len(chunk)
        if max(size, received) > MAX_FILE_BYTES:
            raise DorfError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB; split it")
        parser.feed(chunk)
    parser.finish()
    if chip is not None and (found := parser.summary()["format"]) != "nexmon":
        raise DorfError(f"chip= is for Nexmon captures, but its format is {found}")
    return parser
