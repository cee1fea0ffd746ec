"""Writing UDP payloads as the pcap file that tcpdump would have made of one board's packets."""

import struct
from collections.abc import Iterable
from functools import lru_cache

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1)

# Every board gets the addresses and the port of Nexmon, the only format that is known by its port.
_NEXMON_PORT = 5500
_ETHERNET = b"\xff" * 6 + b"NEXMON" + b"\x08\x00"
_ADDRESSES = bytes([10, 10, 10, 10, 255, 255, 255, 255])


def records(datagrams: Iterable[tuple[float, bytes]]) -> bytes:
    """What follows ``FILE_HEADER`` for ``(seconds, UDP payload)`` pairs."""
    parts: list[bytes] = []
    for time_s, payload in datagrams:
        headers = _network_headers(len(payload))
        size, microseconds = len(headers) + len(payload), round(time_s * 1e6)
        parts += struct.pack("<IIII", *divmod(microseconds, 10**6), size, size), headers, payload
    return b"".join(parts)


@lru_cache(maxsize=64)
def _network_headers(size: int) -> bytes:
    ip = struct.pack(">BBHHHBB", 0x45, 0, 28 + size, 1, 0, 1, 17)
    checksum = -sum(struct.unpack(">9H", ip + _ADDRESSES)) % 0xFFFF
    udp = struct.pack(">HHHH", _NEXMON_PORT, _NEXMON_PORT, 8 + size, 0)
    return _ETHERNET + ip + struct.pack(">H", checksum) + _ADDRESSES + udp
