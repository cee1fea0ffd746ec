"""Reading a whole capture file."""

import inspect
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from dorf._core.captures import Parser
from dorf._util.checks import check_int
from dorf._util.files import StrPath
from dorf.capture import Capture, Group, checked_carrier
from dorf.errors import DorfError
from dorf.reading import options, packing
from dorf.reading.frames import Frames
from dorf.reading.options import Description, LayoutOptions
from dorf.reading.stream import even_times, parsed_info, report_layout


def read(
    path: StrPath,
    *,
    carrier_hz: float | None = None,
    transmitter: str | None = None,
    shape: tuple[int, int] | None = None,
    group: int | None = None,
    rate_hz: float | None = None,
    chip: str | None = None,
    member: str | None = None,
    **layout: Unpack[LayoutOptions],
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
        chip: The chip of a Nexmon capture whose header names the wrong one.
        member: The file to read in a zip archive of several.
        variable: The array to read in a file of several.
        columns: The columns of the values, by name or by number from 1, such as ``"3..130"``.
        links: How many links a frame has.
        axes: The order of an array's axes or of a table's numbers, such as ``"time,link,subcarrier,part"``.
        parts: What the numbers are: ``"amplitude"``, ``"iq"``, ``"amplitude-phase"`` or
            ``"phase-amplitude"``.
        iq_order: ``"real-first"`` or ``"imaginary-first"``.
        scale: The scale of amplitudes: ``"linear"``, ``"db"`` or ``"power"``.
        tone_order: ``"ascending"``, ``"fft"``, or the stored tones, such as ``"2..26,-26..-1"``.
        clock: The column or array of the times, or ``"none"``.
        time_unit: Its unit: ``"s"``, ``"ms"``, ``"us"`` or ``"ns"``.
        like: The ``info.reading`` of another capture. A file of the same form is read as that one was.

    Raises:
        AmbiguousError: A table or an array can be read in more than one way. The message names the options.
        DorfError: The file holds nothing usable, or not what was asked for. The message says what it holds.
    """
    carrier_hz = checked_carrier(carrier_hz)
    description = Description.of(rate_hz, layout)
    group = None if group is None else check_int(group, "group", 0, 2**31)
    choice = options.mac_address(transmitter), options.antennas(shape), group
    with opened(path, member) as content:
        if content.kind in packing.ARRAY_KINDS:
            options.refuse(
                "it holds one series of frames", transmitter=transmitter, shape=shape, group=group, chip=chip
            )
            capture = _load(content, description, carrier_hz)
        else:
            parser = _parse(content, chip, description)
            arrays, radio, groups, left_out = parser.capture(*choice)
            listed = tuple(Group(**fields) for fields in groups)
            info = parsed_info(
                carrier_hz, parser.summary() | radio | {"groups": listed, "left_out": left_out}
            )
            missed = arrays.pop("missed")
            # A skipped row's transmitter is unknown, so it counts in proportion to this one's frames.
            share = len(missed) / max(len(missed), sum(group.frames for group in listed))
            arrays |= even_times(0, share * (missed - missed[0]), info, description)
            capture = Capture.unchecked(**arrays, info=info)
    info = capture.info
    report_layout(info)
    if content.layers:
        info = replace(info, container=" in ".join(filter(None, (info.container, *content.layers))))
    return Capture.unchecked(capture.csi, capture.times, info, capture.rssi_dbm)


def read_frames(path: StrPath, *, chip: str | None = None, **layout: Unpack[LayoutOptions]) -> Frames:
    """Read every frame of a capture file as it is stored, whatever its transmitter or shape.

    The options are those of :func:`read`.

    >>> frame = dorf.read_frames("wave.pcap")[0]
    >>> receivers, streams, tones = frame.csi.shape
    """
    description = Description.of(None, layout)
    with opened(path, None) as content:
        if content.kind in packing.ARRAY_KINDS:
            options.refuse("it holds one series of frames", chip=chip)
            return Frames.of_capture(_load(content, description, None))
        return Frames.of_parser(_parse(content, chip, description))


def check_options(keywords: dict[str, Any]) -> None:
    """Fail as :func:`read` would for an unknown keyword, or for a bad description of a layout."""
    Description.of(None, inspect.signature(read).bind("", **keywords).arguments.get("layout", {}))


def is_streamable(path: StrPath) -> bool:
    """Whether a ``Stream`` takes the bytes of this file. Arrays, archives and UTF-16 need :func:`read`."""
    with Path(path).open("rb") as file:
        return packing.kind_of(file) is None


@contextmanager
def opened(path: StrPath, member: str | None) -> Iterator[packing.Content]:
    """What the file holds. An error inside the block gets its name."""
    if not isinstance(path, str | os.PathLike):
        raise DorfError(f"expected the path of a capture file, got {type(path).__name__}")
    with open(path, "rb") as file, ExitStack() as stack:  # noqa: PTH123 (making a Path costs as much as parsing 10 kB)
        try:
            yield packing.unpack(file, os.fstat(file.fileno()).st_size, member, stack)
        except DorfError as error:
            raise type(error)(f"{os.fspath(path)}: {error}") from None
        except MemoryError:
            raise DorfError(f"{os.fspath(path)}: there is not enough memory to hold it; split it") from None


def _load(content: packing.Content, description: Description, carrier_hz: float | None) -> Capture:
    from dorf.reading import arrays

    file = content.whole()
    return arrays.load(file, str(content.kind), content.packed(), description, carrier_hz)


def _parse(content: packing.Content, chip: str | None, description: Description) -> Parser:
    parser = Parser(description.known(chip), content.size)
    for chunk in content.chunks():
        parser.feed(chunk)
    parser.finish()
    description.check_format(found := parser.format())
    if chip is not None and found != "nexmon":
        raise DorfError(f"chip= is for Nexmon captures, but its format is {found}")
    return parser
