"""Reading a whole capture file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dorf._core.captures import Parser
from dorf._util.checks import check_int, check_positive
from dorf._util.files import StrPath
from dorf.capture import Capture, CaptureInfo, Group, checked_carrier
from dorf.errors import DorfError
from dorf.reading import options, packing
from dorf.reading.frames import Frames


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
    member: str | None = None,
    variable: str | None = None,
    axes: str | None = None,
    tone_order: str | None = None,
) -> Capture:
    """Read a capture file, ready for sensing: one transmitter, one frame shape, and only tones with signal.

    >>> capture = dorf.read("log.csv", rate_hz=100)
    >>> links, subcarriers, frames = capture.csi.shape

    Args:
        path: A Nexmon, Intel 5300, Atheros, ESP32, FeitCSI or PicoScenes file, a text table, or an npy, npz,
            MATLAB or HDF5 file, whatever its extension, and also inside gzip or zip.
        carrier_hz: The frequency of tone 0. It replaces the file's, if that records one.
        transmitter: The MAC address to read, in place of the commonest.
        shape: The numbers of ``(receive antennas, streams)`` to read, in place of the commonest.
        group: The place in ``info.groups`` to read. It also tells widths and channels apart.
        rate_hz: An even frame rate, for a file with no clock. It replaces the file's, if that has one.
        iq_order: ``"real-first"`` or ``"imaginary-first"``, for firmware that departs from its header.
        chip: The chip of a Nexmon capture whose header names the wrong one.
        member: The file to read in a zip archive of several.
        variable: The array to read in a file of several.
        axes: An array's axes, such as ``"time,link,subcarrier"``, where its values do not show them.
        tone_order: ``"ascending"`` or ``"fft"``, where the values of a table or an array do not show it.

    Raises:
        DorfError: The file holds nothing usable, or not what was asked for. The message says what it holds.
    """
    carrier_hz = checked_carrier(carrier_hz)
    rate_hz = None if rate_hz is None else check_positive(rate_hz, "rate_hz")
    group = None if group is None else check_int(group, "group", 0, 2**31)
    choice = options.mac_address(transmitter), options.antennas(shape), group
    with _opened(path, member) as content:
        if content.kind in packing.ARRAY_KINDS:
            options.refuse(
                "it holds one series of frames", transmitter=transmitter, shape=shape, group=group, chip=chip
            )
            capture = _load(
                content, iq_order, tone_order, variable=variable, axes=axes, carrier_hz=carrier_hz
            )
        else:
            options.refuse("it is no file of arrays", variable=variable, axes=axes)
            parser = _parse(content, chip, iq_order, tone_order, rate_hz)
            arrays, radio, groups, left_out = parser.capture(*choice)
            radio["carrier_hz"] = carrier_hz or radio["carrier_hz"]
            listed = tuple(Group(**fields) for fields in groups)
            capture = Capture.unchecked(
                **arrays, info=CaptureInfo(**parser.summary(), **radio, groups=listed, left_out=left_out)
            )
    times, info = capture.times, capture.info
    if rate_hz:
        times = np.arange(capture.csi.shape[-1]) / rate_hz
    if info.doubts:
        info = replace(info, doubts=options.open_doubts(info.doubts, rate_hz=rate_hz, iq_order=iq_order))
    if content.layers:
        info = replace(info, container=" in ".join(filter(None, (info.container, *content.layers))))
    return Capture.unchecked(capture.csi, times, info, capture.rssi_dbm)


def read_frames(path: StrPath, *, iq_order: str | None = None, chip: str | None = None) -> Frames:
    """Read every frame of a capture file as it is stored, whatever its transmitter or shape.

    The options are those of :func:`read`.

    >>> frame = dorf.read_frames("wave.pcap")[0]
    >>> receivers, streams, tones = frame.csi.shape
    """
    with _opened(path, None) as content:
        if content.kind in packing.ARRAY_KINDS:
            options.refuse("it holds one series of frames", chip=chip)
            return Frames.of_capture(_load(content, iq_order, None))
        return Frames.of_parser(_parse(content, chip, iq_order, None, None))


def is_streamable(path: StrPath) -> bool:
    """Whether a ``Stream`` takes the bytes of this file. Arrays, archives and UTF-16 need :func:`read`."""
    with Path(path).open("rb") as file:
        return packing.kind_of(file) is None


@contextmanager
def _opened(path: StrPath, member: str | None) -> Iterator[packing.Content]:
    """What the file holds. An error inside the block gets its name."""
    if not isinstance(path, str | os.PathLike):
        raise DorfError(f"expected the path of a capture file, got {type(path).__name__}")
    with open(path, "rb") as file, ExitStack() as stack:  # noqa: PTH123 (making a Path costs as much as parsing 10 kB)
        try:
            yield packing.unpack(file, os.fstat(file.fileno()).st_size, member, stack)
        except DorfError as error:
            raise DorfError(f"{os.fspath(path)}: {error}") from None
        except MemoryError:
            raise DorfError(f"{os.fspath(path)}: there is not enough memory to hold it; split it") from None


def _load(content: packing.Content, iq_order: str | None, tone_order: str | None, **choices: Any) -> Capture:
    from dorf.reading import arrays

    choices |= {
        "imaginary_first": options.imaginary_first(iq_order),
        "upper_first": options.upper_first(tone_order),
    }
    file = content.whole()
    return arrays.load(file, str(content.kind), content.packed(), arrays.Choices(**choices))


def _parse(
    content: packing.Content,
    chip: str | None,
    iq_order: str | None,
    tone_order: str | None,
    rate_hz: float | None,
) -> Parser:
    parser = Parser(options.known(chip, iq_order, tone_order, rate_hz), content.size)
    for chunk in content.chunks():
        parser.feed(chunk)
    parser.finish()
    if chip is not None and (found := parser.summary()["format"]) != "nexmon":
        raise DorfError(f"chip= is for Nexmon captures, but its format is {found}")
    return parser
