"""Each class's mean spectrogram, on one scale: classes that look alike here are the ones confused."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from dorf import fast
from dorf._util.types import Floats
from dorf.datasets import Dataset
from dorf.datasets.names import in_order
from dorf.errors import DorfError

MOST_CLASSES = 60
_COLUMNS, _BINS = 96, 64
_TOP_HZ = 50
_STATIC_S = 0.1
"""What changes more slowly is the posture, which would outshine the motion."""


class MeanSpectrograms(NamedTuple):
    decibels: dict[str, Floats]
    """Above the noise, by label, shaped (frequency, time). Each trial is stretched to the same width."""
    trials: dict[str, int]
    frequencies: Floats
    unit: str
    limits: tuple[float, float]
    """The ends of the one scale."""


def mean_spectrograms(dataset: Dataset) -> MeanSpectrograms | None:
    """``None`` if no trial gives a spectrogram. They are signed if every trial's is."""
    from dorf.plot import fitted_top

    by_label: dict[str, list[fast.Spectrogram]] = defaultdict(list)
    top_hz, unit = None, "Hz"
    for trial in dataset[np.isin(dataset.labels, in_order(dataset.labels)[:MOST_CLASSES])]:
        with suppress(DorfError, OSError):  # The file may have gone since it was evaluated.
            recording = trial.load()
            rate_hz = fast.frame_rate(recording[0])
            top_hz = top_hz or min(_TOP_HZ, (rate_hz or fast.NOMINAL_RATE_HZ) / 2)
            unit = "Hz" if rate_hz else "cycles per sample"
            (spectrogram,) = fast.spectrogram(
                [recording], columns=_COLUMNS, bins=_BINS, top_hz=top_hz, static_s=_STATIC_S
            )
            by_label[trial.fields["label"]].append(spectrogram)
    if not by_label:
        return None
    is_signed = all(spectrogram.is_signed for group in by_label.values() for spectrogram in group)
    rows = slice(None) if is_signed else slice(-_BINS - 1, None)
    means = {
        label: np.mean([10 * np.log10(p.power[0 if is_signed else -2, rows] + 1e-3) for p in group], axis=0)
        for label, group in by_label.items()
    }
    stacked, frequencies = np.stack(list(means.values())), spectrogram.frequencies[rows]
    low, high = np.percentile(stacked, [5, 99.8]).tolist()
    shown = np.abs(frequencies) <= max(fitted_top(10 ** (stacked / 10), frequencies), frequencies[-1] / 8)
    return MeanSpectrograms(
        {label: mean[shown] for label, mean in means.items()},
        {label: len(group) for label, group in by_label.items()},
        frequencies[shown],
        unit,
        (low, max(high, low + 1)),
    )
