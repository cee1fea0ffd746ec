"""A capture as the bytes that real hardware writes, for trying readers and live sources without any."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dorf._util import pcap
from dorf.capture import Capture
from dorf.errors import DorfError
from dorf.tones import SPACING_HZ, USED_TONES

TRANSMITTER = "02:00:00:00:00:01"
_RSSI_DBM = -45


def nexmon_datagrams(capture: Capture, *, transmitter: str = TRANSMITTER) -> Iterator[tuple[float, bytes]]:
    """``(time, UDP payload)`` per link and frame: a Raspberry Pi's for one link, else an RT-AC86U's."""
    links, info = capture.info.links, capture.info
    if info.bandwidth_hz > 80e6 or max(map(max, links)) > 3:
        raise DorfError("Nexmon has at most 4 x 4 antennas and 80 MHz")
    size = round(info.bandwidth_hz / SPACING_HZ)
    header = [("magic", "<u2"), ("rssi", "i1"), ("control", "u1"), ("mac", "u1", 6), ("sequence", "<u2")]
    header += [("antennas", "<u2"), ("chanspec", "<u2"), ("chip", "<u2")]
    packets = np.zeros((capture.csi.shape[-1], len(links)), [*header, ("csi", "<u4", size)])
    packets["magic"], packets["rssi"], packets["control"] = 0x1111, _RSSI_DBM, 0x88
    packets["mac"] = list(bytes.fromhex(transmitter.replace(":", "")))
    packets["sequence"] = (np.arange(len(packets))[:, None] % 4096) << 4
    channel = _channel(capture)
    packets["chanspec"] = channel | (size.bit_length() - 5) << 11 | (0xC000 if channel > 14 else 0)
    if len(links) == 1:
        packets["chip"], packets["antennas"] = 0x0065, links[0][0] | links[0][1] << 3
        words = _integers(capture, 8000).astype("<i2").view("<u4")[..., 0]
    else:
        packets["chip"], packets["antennas"] = 0x006A, [(rx | tx << 3) << 8 for rx, tx in links]
        parts = _integers(capture, 2047)
        halves = (np.abs(parts) | (parts < 0) << 11).astype("<u4")
        words = halves[..., 0] << 18 | halves[..., 1] << 6
    packets["csi"][..., info.subcarriers % size] = words

    data, length = packets.tobytes(), packets.itemsize
    for index, time_s in enumerate(np.repeat(_times(capture), len(links)).tolist()):
        yield time_s, data[index * length : (index + 1) * length]


def nexmon_pcap(capture: Capture, *, transmitter: str = TRANSMITTER) -> bytes:
    """What ``tcpdump -w`` saves of ``nexmon_datagrams``."""
    return pcap.FILE_HEADER + pcap.records(nexmon_datagrams(capture, transmitter=transmitter))


def esp32_lines(capture: Capture, *, transmitter: str = TRANSMITTER) -> list[bytes]:
    """The line that esp-csi prints for each frame. The capture must have one link and 52 subcarriers."""
    if len(capture.info.links) != 1 or not np.array_equal(capture.info.subcarriers, USED_TONES[52]):
        raise DorfError("an ESP32 log needs one link with 52 subcarriers")
    numbers = np.zeros((capture.csi.shape[-1], 64, 2), int)
    numbers[:, capture.info.subcarriers % 64] = _integers(capture, 127)[:, 0, :, ::-1]
    radio = f"{transmitter},{_RSSI_DBM},11,0,0,0,0,0,0,0,0,0,-96,0,{_channel(capture)},0"
    rows = zip(_microseconds(capture).tolist(), numbers.reshape(-1, 128).tolist(), strict=True)
    return [
        f'CSI_DATA,{index},{radio},{clock},0,44,0,128,0,"[{",".join(map(str, row))}]"\r\n'.encode()
        for index, (clock, row) in enumerate(rows)
    ]


def intel5300_records(capture: Capture) -> list[bytes]:
    """The Linux 802.11n CSI Tool's record of each frame. The capture must have 30 subcarriers."""
    receivers, transmitters = (len(set(side)) for side in zip(*capture.info.links, strict=True))
    if max(receivers, transmitters) > 3 or not np.array_equal(capture.info.subcarriers, USED_TONES[30]):
        raise DorfError("an Intel 5300 log needs at most 3 x 3 antennas and 30 subcarriers")
    frames, size = capture.csi.shape[-1], 60 * receivers * transmitters + 12
    values = _integers(capture, 127).astype(np.uint8).transpose(0, 2, 1, 3).reshape(frames, 30, -1)
    bits = np.pad(np.unpackbits(values, axis=-1, bitorder="little"), ((0, 0), (0, 0), (3, 0)))

    header = [("length", ">u2"), ("code", "u1"), ("clock", "<u4"), ("count", "<u4"), ("antennas", "u1", 2)]
    header += [("rssi", "u1", 3), ("noise", "i1"), ("agc", "u1"), ("order", "u1"), ("size", "<u2")]
    records = np.zeros(frames, [*header, ("flags", "<u2"), ("csi", "u1", size)])
    records["length"], records["code"], records["size"], records["flags"] = size + 21, 0xBB, size, 0x0100
    records["clock"], records["count"] = _microseconds(capture), np.arange(frames) % 2**16
    records["antennas"], records["order"] = (receivers, transmitters), 0b100100
    records["rssi"][:, :receivers], records["noise"], records["agc"] = 40, -92, 40 - 44 - _RSSI_DBM
    records["csi"] = np.packbits(bits.reshape(frames, -1), axis=-1, bitorder="little")
    return [record.tobytes() for record in records]


def _integers(capture: Capture, largest: int) -> NDArray[np.int16]:
    """Shaped (time, link, tone, real and imaginary), on one scale."""
    values = np.ascontiguousarray(capture.csi.transpose(2, 0, 1), np.complex64)
    parts = values[..., None].view(np.float32)
    return np.rint(parts * (largest / (np.abs(parts).max() or 1))).astype(np.int16)


def _times(capture: Capture) -> NDArray[np.float64]:
    if capture.times is None:
        raise DorfError("the capture has no clock; give it times= or rate_hz=")
    return capture.times


def _microseconds(capture: Capture) -> NDArray[np.int64]:
    return np.rint(_times(capture) * 1e6).astype(np.int64) % 2**32


def _channel(capture: Capture) -> int:
    megahertz = (capture.info.carrier_hz or 0) / 1e6
    channel = (megahertz - (5000 if megahertz > 5000 else 2407)) / 5
    if channel != round(channel) or not (1 <= channel <= 13 if megahertz < 5000 else 32 <= channel <= 177):
        raise DorfError(f"the carrier must be a Wi-Fi channel's centre, got {capture.info.carrier_hz} Hz")
    return round(channel)
