"""`evaluate(calibrate=K)` and its controls."""

from dataclasses import dataclass

import numpy as np
import pytest

from dorf import Dataset, DorfError, evaluate, fast, load_dataset
from dorf.methods import Method
from support.evaluation import Nearest, arrays, table, write_folder


def blocks(trials=12):
    """A path of another speed for each label, in a room that is another for each person and label."""
    random = np.random.default_rng(0)
    tones, times = np.linspace(-1, 1, 30)[:, None], np.arange(100) / 100
    rows, csi = table(trials=trials), []
    for _, label, trial in rows:
        if trial == 1:
            room = 1 + 0.4 * np.exp(1j * random.uniform(0, 7, (2, 1, 1)) + 5j * tones)
        path = 0.1 * np.exp(9j * tones + 2j * np.pi * {"circle": 5, "push": 20}[label] * times)
        csi.append(room + path + 0.01 * random.standard_normal((2, 30, 100, 2)).view(complex)[..., 0])
    people, labels, _ = zip(*rows, strict=True)
    return Dataset.from_arrays(csi, labels, people, rate_hz=100)


@dataclass
class Speed(Nearest):
    name = "speed"

    def extract(self, recording):
        power = np.abs(np.fft.fft(fast.clean(recording[0]).csi)[..., 1:]) ** 2
        return {"level": power.sum(axis=(0, 1)) / power.sum()}


def test_the_controls_expose_a_method_that_leans_on_the_room_and_clear_one_that_does_not():
    report = evaluate(blocks(), [Nearest, Speed], calibrate=2)
    room, speed = (report.to_dict()["methods"][name] for name in ("nearest", "speed"))
    assert room["mean"] == speed["mean"] == 1 and room["trials"] == 60
    assert room["controls"]["static_only"]["mean"] == 1
    assert room["controls"]["static_swapped"]["mean"] == 0
    assert speed["controls"]["static_only"]["mean"] == pytest.approx(0.5, abs=0.2)
    assert speed["controls"]["static_swapped"]["mean"] == 1
    assert "static channel swapped" in str(report) and "static channel swapped" in report.to_html()


def test_the_earliest_trials_in_numeric_order_calibrate_and_are_never_tested(tmp_path):
    rows = [(person, label, (9, 100, 8, 10)[trial - 1]) for person, label, trial in table(trials=4)]
    data = load_dataset(write_folder(tmp_path, rows=rows), "{subject}/{label}/{trial}.npz")
    for ordered in (data, data[::-1]):
        tested = evaluate(ordered, Nearest, calibrate=2).methods["nearest"].predictions
        assert [each.trial for each in tested[:2]] == ["ana/circle/10.npz", "ana/circle/100.npz"]
        assert len(tested) == 12


def test_dates_give_the_order_only_with_the_year_first():
    data = arrays(fields={"date": ["2024-02-01", "2024-02-01", "2024-01-30"] * 6})
    assert evaluate(data, Nearest, calibrate=2).methods["nearest"].predictions[0].trial == "trial 1"
    with pytest.raises(DorfError, match="cannot be told from the date '01/02/2024'"):
        evaluate(data.with_fields(date=["01/02/2024", "30/01/2024"] * 9), Nearest, calibrate=2)


@dataclass
class Fixed(Nearest):
    calibrate = Method.calibrate


@pytest.mark.parametrize("method", [Nearest, Fixed])
def test_calibration_adds_a_label_that_only_the_new_person_has(method):
    report = evaluate(arrays(table(["ana"], ["bow"]) + table()), method, calibrate=1)
    result = report.methods["nearest"]
    assert result.folds["ana"] == 1 and result.controls["uncalibrated"].folds["ana"] == pytest.approx(2 / 3)
    assert ("trained again" in str(report)) == (method is Fixed)
