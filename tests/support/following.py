"""Feeding bytes to a stream."""

import itertools

import numpy as np

import dorf
from dorf.reading import Stream


def follow(data, sizes=(4096,), **options):
    """The stream after `data` in chunks of `sizes`, its captures, and where their frames start."""
    stream, captures, offsets, source = Stream(**options), [], [], iter(data)

    def keep(capture):
        if capture is not None:
            captures.append(capture)
            offsets.extend(stream.offsets)
        return capture

    for size in itertools.cycle(sizes):
        if not (chunk := bytes(itertools.islice(source, size))):
            break
        keep(stream.feed(chunk))
    while keep(stream.flush()):
        pass
    return stream, captures, offsets


def series(captures):
    """The captures joined for as long as they share their info."""
    runs = [list(run) for _, run in itertools.groupby(captures, lambda capture: capture.info)]
    return [
        dorf.Capture(
            np.concatenate([part.csi for part in run], -1),
            np.concatenate([part.times for part in run]),
            run[0].info,
        )
        for run in runs
    ]
