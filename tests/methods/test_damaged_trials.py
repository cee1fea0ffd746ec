"""Features are bounded for any capture, and one bad trial never stops a data set."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import Dataset, DorfError, Recognizer, fast, simulate
from dorf._core import features
from dorf.methods.choice import create_method
from dorf.methods.default import kernels
from support.damage import damaged

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SMALL = "dorf:kernels=20"
TURNING_ROWS = slice(44, 48)


def check_default_features(capture):
    log_spectrograms = create_method(f"{SMALL},network=True").extract((capture,))["log_spectrograms"]
    assert np.abs(log_spectrograms).max() < 50
    assert np.abs(log_spectrograms[..., TURNING_ROWS]).max() <= 6
    for family in set(kernels.FAMILIES) - {kernels.LOG_SPECTROGRAM}:
        assert np.abs(features.channels(fast.trials_of((capture,)), family)).max() < 200, family


def test_the_default_features_are_bounded_whatever_the_damage():
    refused = 0
    for seed in range(400):
        capture, faults = damaged(seed)
        try:
            fast.check_clock(capture)
        except DorfError:
            refused += 1
            continue
        try:
            check_default_features(capture)
        except (AssertionError, DorfError) as error:
            pytest.fail(f"seed {seed}, {faults}: {error}")
    assert refused < 60


def test_a_real_trial_with_long_gaps_has_bounded_features(shared):
    check_default_features(dorf.read(shared / "misread/intel_long_gaps.dat"))


@pytest.mark.parametrize(
    "name",
    [
        "dorf-paper:kernels=10,grid=2",
        "moric:kernels=10",
        "moric:kernels=10,departures=0",
        "cmap",
        "csi-ratio",
        "apnss-apsc",
        "cnn:input=spectrogram",
    ],
)
def test_the_baselines_features_are_bounded_whatever_the_damage(name):
    method, extracted = create_method(name), 0
    for seed in range(30):
        capture, faults = damaged(seed)
        with suppress(DorfError):
            for values in method.extract((capture,)).values():
                assert np.abs(values).max() < 10_000, (seed, faults)
            extracted += 1
    assert extracted > 7


def test_a_log_spectrogram_that_is_not_finite_costs_only_its_own_trial(monkeypatch):
    log_spectrogram = np.full((48, features.LOG_SPECTROGRAM_ROWS), np.nan, np.float32)
    monkeypatch.setattr(features, "describe", lambda *_: [(np.zeros(800, np.uint8), log_spectrogram)])
    with pytest.raises(DorfError, match="not finite"):
        create_method(SMALL).extract((simulate.gesture("circle").capture,))


def with_trials(data, captures):
    """``data`` and further trials, dealt to its people and labels."""
    places = np.arange(len(captures)) * 7 % len(data)
    return Dataset.from_captures(
        [*data, *captures], [*data.labels, *data.labels[places]], [*data.subjects, *data.subjects[places]]
    )


def test_a_set_with_damaged_trials_is_trained_on_checked_and_reported():
    sound = simulate.dataset(3, 2, 10, frames=200, subcarriers=30)
    data = with_trials(sound, [damaged(seed)[0] for seed in (2, 7, 11, 28, 229, 357)])
    report = dorf.evaluate(data, [SMALL, "cmap"], calibrate=1, adapt=True)
    assert not report.not_run and report.trials >= len(sound) and report.methods[SMALL].mean > 0.8
    assert "NaN" not in report.to_json() and "mean spectrogram" in report.to_html()
    assert dorf.check(data)
    assert Recognizer(SMALL).fit(data).score(sound) > 0.9


def test_a_set_that_holds_a_trial_with_long_gaps_is_trained_on(shared):
    sound = simulate.dataset(2, 3, 17, frames=200, subcarriers=30, links=1)
    model = Recognizer(SMALL).fit(with_trials(sound, [dorf.read(shared / "misread/intel_long_gaps.dat")]))
    assert not model.skipped_
    assert model.score(sound) > 0.8


def test_one_trial_without_a_clock_is_left_out():
    sound = simulate.dataset(2, 2, 3, frames=200)
    data = with_trials(sound, [replace(simulate.gesture("circle").capture, times=None)])
    for skipped in (dorf.evaluate(data, SMALL).skipped, Recognizer(SMALL).fit(data).skipped_):
        ((name, reason),) = skipped
        assert name == "trial 12" and "no clock" in reason and "--rate" in reason
