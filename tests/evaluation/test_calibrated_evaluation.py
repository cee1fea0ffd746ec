"""`evaluate(calibrate=K)` and its controls."""

from dataclasses import dataclass

import numpy as np
import pytest

from dorf import DorfError, evaluate, load_dataset
from dorf.methods import Method
from support.evaluation import Nearest, Speed, arrays, blocks, table, write_folder


def test_the_controls_expose_a_method_that_leans_on_the_room_and_clear_one_that_does_not():
    report = evaluate(blocks(), [Nearest, Speed], calibrate=2)
    room, speed = (report.to_dict()["methods"][name] for name in ("nearest", "speed"))
    assert room["mean"] == speed["mean"] == 1 and room["trials"] == 60
    assert room["controls"]["static_only"]["mean"] == 1
    assert room["controls"]["static_swapped"]["mean"] == 0
    assert speed["controls"]["static_only"]["mean"] == pytest.approx(0.5, abs=0.2)
    assert speed["controls"]["static_swapped"]["mean"] == 1
    for control in ("static_only", "static_swapped"):
        assert room["controls"][control]["passed"] is False and speed["controls"][control]["passed"] is True
        assert room["controls"][f"{control}_uncalibrated"]["trials"] == 60
    assert [note.split(":")[0] for note in report.notes] == ["nearest fails a control"] * 2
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


def test_several_sizes_give_a_learning_curve_on_the_same_trials():
    data = blocks(6)
    report = evaluate(data, [Nearest, Fixed], calibrate=[3, 1])
    alone = evaluate(data, Nearest, calibrate=3).methods["nearest"]
    assert report.to_dict()["calibrate"] == [1, 3] and "Learning curve" in str(report)
    assert report.methods["nearest"].predictions == alone.predictions
    for result in report.methods.values():
        assert {size: score.trials for size, score in result.learning_curve.items()} == {0: 18, 1: 18, 3: 18}
    curve = report.methods["nearest"].learning_curve
    assert curve[0].folds == alone.controls["uncalibrated"].folds and curve[0].mean < curve[1].mean == 1


def test_the_controls_keep_amplitudes_amplitudes():
    data = blocks(4)
    amplitudes = [np.abs(trial.load()[0].csi) for trial in data]
    data = data.from_arrays(amplitudes, data.labels, data.subjects, rate_hz=100)

    class Strict(Nearest):
        def extract(self, recording):
            assert not recording[0].info.has_phase and not recording[0].csi.imag.any()
            return super().extract(recording)

    assert evaluate(data, Strict, calibrate=2).methods["nearest"].controls["static_only"].trials == 12
