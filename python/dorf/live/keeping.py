"""Saving the frames of events, so that a wrong one can be trained on as background."""

import re
from datetime import datetime
from itertools import count
from pathlib import Path

import numpy as np

from dorf._util.file_kinds import RECORDING
from dorf._util.files import guarded_write
from dorf.capture import Recording
from dorf.live.events import Event


def keep(folder: Path, event: Event, recording: Recording) -> None:
    """Write a file for each receiver, named by the time and the label. Nothing is overwritten."""
    label = re.sub(r"\W+", "-", str(event.label))[:60]
    stem = f"{(event.clock or datetime.now()).astimezone():%Y%m%d-%H%M%S}-{label}"
    receivers = [f".rx{number + 1}" for number in range(len(recording))] if recording[1:] else [""]
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    stem = next(each for each in stems if not (folder / f"{each}{receivers[0]}.npz").exists())
    for capture, receiver in zip(recording, receivers, strict=True):
        info, times = capture.info, np.asarray(capture.times)
        arrays = {
            "csi": capture.csi if info.has_phase else capture.csi.real,
            "times": times - times[0],
            "subcarriers": info.subcarriers,
            "links": info.links,
            "spacing_hz": info.spacing_hz,
            **({"carrier_hz": info.carrier_hz} if info.carrier_hz else {}),
        }
        with guarded_write(folder / f"{stem}{receiver}.npz", RECORDING) as file:
            np.savez(file, **arrays)
