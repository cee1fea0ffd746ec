"""The CSI ratio model (Wu, Zhang et al.): dividing two antennas' CSI cancels the phase error they share."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from dorf._util.types import Arrays
from dorf.capture import Capture, Recording
from dorf.errors import NotApplicableError
from dorf.methods.baselines.layout import Reception, merge
from dorf.methods.baselines.rocket_ridge import RocketRidge
from dorf.methods.baselines.series import (
    Series,
    cleaned,
    hampel,
    phase_about_mean,
    rate_of,
    require_phase,
    standard_scores,
)

Pair = tuple[int, int]
"""Two links of one capture, by position."""


def antenna_pairs(recording: Recording) -> dict[int, list[Pair]]:
    """For each receiver that has any, the pairs of its antennas that hear one transmit antenna.

    A receiver with one antenna pairs the transmit antennas, which share their phase error too.
    """
    pairs = {}
    for receiver, capture in enumerate(recording):
        require_phase(capture, "a CSI ratio")
        links = capture.info.links
        every = list(combinations(range(len(links)), 2))
        if every:
            pairs[receiver] = [(a, b) for a, b in every if links[a][1] == links[b][1]] or every
    if not pairs:
        raise NotApplicableError("a CSI ratio needs two antennas on one device, but there is only one link")
    return pairs


def ratio_phase(csi: NDArray[np.complex64], pair: Pair) -> Series:
    """The phase of the ratio of two links, shaped (tone, time)."""
    return phase_about_mean(csi[pair[0]] * csi[pair[1]].conj())


@dataclass
class CsiRatio(RocketRidge):
    """MiniRocket and ridge on the ratio's phase, for every antenna pair and tone."""

    name = "csi-ratio"

    def extract(self, recording: Recording) -> Arrays:
        pairs = antenna_pairs(recording)
        return merge({receiver: _phases(recording[receiver], pairs[receiver]) for receiver in pairs})


def _phases(capture: Capture, pairs: list[Pair]) -> Reception:
    # The ratio does not cancel the quarter turns that some cards put between their antennas; cleaning does.
    capture = cleaned(capture)
    phases = hampel(np.stack([ratio_phase(capture.csi, pair) for pair in pairs]))
    antennas = [capture.info.links[a] + capture.info.links[b] for a, b in pairs]
    return Reception(standard_scores(phases), antennas, rate_of(capture))
