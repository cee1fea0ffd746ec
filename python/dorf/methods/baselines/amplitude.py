"""AMAP and CMAP (Salehinejad et al., ICASSP 2023): MiniRocket on CSI magnitudes, joined in two ways."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Arrays
from dorf.capture import Recording
from dorf.methods.baselines.layout import Layout, Reception, merge
from dorf.methods.baselines.rocket_ridge import RocketRidge
from dorf.methods.baselines.series import cleaned, rate_of


def magnitudes(recording: Recording) -> Arrays:
    """Each tone's magnitude on an even clock, free of gain steps, as a share of the mean over all tones.

    Its own mean over time is taken out: that describes the room, and not the motion.
    """
    receptions = {}
    for receiver, capture in enumerate(map(cleaned, recording)):
        sizes = np.abs(capture.csi)
        changes = (sizes - sizes.mean(axis=-1, keepdims=True)) / (sizes.mean() or 1)
        receptions[receiver] = Reception(changes, capture.info.links, rate_of(capture))
    return merge(receptions)


@dataclass
class Cmap(RocketRidge):
    """One classifier on the concatenated features of all access points, or of a single one's antennas."""

    name = "cmap"

    def extract(self, recording: Recording) -> Arrays:
        return magnitudes(recording)

    def units(self, layout: Layout) -> list[NDArray[np.intp]]:
        receivers, antennas = layout.links[:, 0], layout.links[:, 1]
        owners = receivers if np.ptp(receivers) else antennas
        return [np.flatnonzero(owners == owner) for owner in np.unique(owners)]


@dataclass
class Amap(Cmap):
    """A classifier for each access point, or for each antenna of a single one, and then a vote."""

    name = "amap"
    voting = True
