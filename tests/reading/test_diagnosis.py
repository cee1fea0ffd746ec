"""The verdict of `dorf info`."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf.reading import diagnose
from support.tables import Recording

GOOD = dorf.Capture.from_array(Recording.of(count=600).csi, rate_hz=100, carrier_hz=2.437e9)
RNG = np.random.default_rng(0)


def test_a_sound_capture_is_fit_and_has_no_notes():
    diagnosis = diagnose(GOOD)
    assert diagnosis.fit_for_sensing and diagnosis.reason is None and diagnosis.notes == ()


@pytest.mark.parametrize(
    ("capture", "fault"),
    [
        (replace(GOOD, csi=GOOD.csi[..., np.zeros(600, int)]), "never changes"),
        (replace(GOOD, csi=GOOD.csi[..., np.arange(600).clip(0, 30)]), "hardly changes: 569 of 600"),
        (replace(GOOD, csi=RNG.normal(size=(1, 52, 600, 2)) @ [1, 1j]), "like noise"),
        (
            GOOD.take(np.r_[:120, 560:600]),
            r"no frames (74%), and the stretches that can be used are 0.00 to 1.19 s",
        ),
    ],
)
def test_a_fault_is_named(capture, fault):
    assert fault in diagnose(capture).reason


@pytest.mark.parametrize(
    ("capture", "note"),
    [
        (
            replace(GOOD, times=GOOD.times // 0.08 * 0.08 + 1e-5 * np.arange(600)),
            "stamped in bursts of about 8 every 80 ms",
        ),
        (
            replace(GOOD, times=np.cumsum(np.where(np.arange(600) % 20, 0.002, 0.06))),
            "come in bursts of about 20",
        ),
        (GOOD.take(np.r_[:200, 300:600]), "0.00 to 1.99 s, 3.00 to 5.99 s"),
        (replace(GOOD, times=GOOD.times % 3), "holds 2 runs"),
        (replace(GOOD, csi=GOOD.csi[..., np.arange(600) // 2]), "300 of 600 frames repeat"),
        (replace(GOOD, csi=GOOD.csi * (np.arange(52) > 3)[:, None]), "4 subcarriers are always zero"),
        (replace(GOOD, csi=(5 * GOOD.csi).view("f4").clip(-128, 127).view("c8")), "clipped at 127"),
        (dorf.Capture.from_array(np.abs(GOOD.csi), rate_hz=100), "amplitudes only"),
    ],
)
def test_a_lesser_flaw_is_noted(capture, note):
    diagnosis = diagnose(capture)
    assert diagnosis.fit_for_sensing and note in " ".join(diagnosis.notes)


def test_gaps_and_duration_are_those_of_extraction():
    capture = GOOD.take(np.r_[:100, 108:200, 230:600])
    diagnosis = diagnose(capture)
    assert (diagnosis.gaps, diagnosis.gaps_s) == (1, pytest.approx(0.31))
    assert diagnosis.duration_s == pytest.approx(dorf.fast.extract_dorf(capture).times[-1], abs=0.011)
