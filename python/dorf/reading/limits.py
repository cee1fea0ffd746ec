"""How large a capture file may be, packed or not."""

from dorf.errors import DorfError

MAX_FILE_BYTES = 4 << 30
# Measured CSI compresses about fourfold, and a noiseless simulation a few hundredfold at most.
_MOST_COMPRESSION = 100
_ALWAYS_UNPACKED_BYTES = 64 << 20


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DorfError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB; split it")


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse a compression bomb."""
    if unpacked > MAX_FILE_BYTES:
        raise DorfError(
            f"it unpacks to {unpacked:,} bytes, more than the limit of {MAX_FILE_BYTES >> 30} GiB"
        )
    if unpacked > max(_ALWAYS_UNPACKED_BYTES, _MOST_COMPRESSION * packed):
        raise DorfError(
            f"{packed:,} bytes of it unpack to {unpacked:,}, more than the limit of {_MOST_COMPRESSION} "
            f"times as many, which no recording reaches; save it uncompressed if it is one"
        )
