"""Whether a file needs `dorf.read`, for live sources."""

from io import BufferedReader

from dorf.reading.packing import kind_of


def is_archive(file: BufferedReader) -> bool:
    return kind_of(file) is not None
