"""`evaluate(adapt=True)` and its controls."""

from dataclasses import dataclass

import numpy as np
import pytest

from dorf import Dataset, DorfError, evaluate
from support.evaluation import Adapting, AdaptingSpeed, Nearest, arrays, blocks, table


def offset_people(trials=10):
    """The third person's levels are all raised, so that each of their trials looks like the other label."""
    data = arrays(table(trials=trials))
    csi = np.stack([trial.load()[0].csi for trial in data])
    csi[data.subjects == "cho", :, 0] += 8
    return Dataset.from_arrays(csi, data.labels, data.subjects, rate_hz=100)


def test_adapting_is_scored_beside_the_same_trials_without_it():
    data = offset_people()
    adapted = evaluate(data, Adapting, adapt=True).to_dict()
    result, plain = adapted["methods"]["adapting"], evaluate(data, Adapting).methods["adapting"]
    assert result["controls"]["unadapted"]["folds"] == plain.folds and plain.folds["cho"] < 0.8
    assert result["folds"]["cho"] == 1 and result["trials"] == 60 and adapted["adapt"]
    assert list(result["controls"]) == ["unadapted", "static_swapped", "static_swapped_unadapted"]


@pytest.mark.parametrize("by", ["subject", "room"])
def test_a_model_adapts_once_on_half_of_one_person_in_no_order_and_is_scored_on_the_rest(by):
    data = arrays(table("abcd", trials=10), fields={"room": [1] * 40 + [2] * 40})
    trials = {Nearest().extract(trial.load())["level"].tobytes(): trial for trial in data}
    pools = []

    @dataclass
    class Witness(Nearest):
        def adapt(self, features):
            assert not hasattr(self, "pool")
            self.pool = [trials.get(trial["level"].tobytes()) for trial in features]
            pools.extend([self.pool] * all(self.pool))

        def predict_proba(self, features):
            scored = [trials.get(trial["level"].tobytes()) for trial in features]
            if hasattr(self, "pool") and all(scored):
                assert not {trial.name for trial in scored} & {trial.name for trial in self.pool}
                assert len({trial.fields["subject"] for trial in scored + self.pool}) == 1
            return super().predict_proba(features)

    evaluate(data, Witness, by=by, adapt=True)
    assert [len(pool) for pool in pools] == [10] * 8
    orders = [[trial.fields["label"] for trial in pool] for pool in pools]
    assert sum(order == sorted(order) for order in orders) < 3


def test_a_gain_that_comes_from_the_motion_passes_the_control_and_one_from_the_room_fails():
    rooms = evaluate(offset_people(), Adapting, adapt=True)
    assert rooms.methods["adapting"].controls["static_swapped"].passed is False
    assert "adapting fails a control" in rooms.notes[-1] and "Adapting gains" in rooms.notes[-1]
    assert "fails: " in str(rooms)
    motion = evaluate(blocks(), AdaptingSpeed, adapt=True)
    assert motion.methods["adapting"].controls["static_swapped"].passed and "fails" not in str(motion)


def test_a_method_that_cannot_adapt_says_so():
    report = evaluate(arrays(), [Adapting, Nearest], adapt=True)
    assert "nearest cannot adapt without labels, so it was scored as it is." in report.notes
    assert report.methods["nearest"].controls["unadapted"].mean == report.methods["nearest"].mean
    with pytest.raises(DorfError, match="nearest cannot adapt"):
        evaluate(arrays(), Nearest, adapt=True)


def test_each_step_has_its_twin_when_both_are_taken():
    result = evaluate(offset_people(), Adapting, calibrate=2, adapt=True).methods["adapting"]
    assert {"uncalibrated", "unadapted", "static_swapped_uncalibrated"} <= set(result.controls)
    assert {control.trials for control in result.controls.values()} == {result.trials} == {48}


def test_what_fitted_models_have_to_say_is_in_the_report_once_and_also_from_the_cache():
    @dataclass
    class Talking(Nearest):
        cache_version = 1
        notes = ("It trained no network.",)

    for _ in range(2):
        assert evaluate(arrays(), Talking).notes == ["nearest: It trained no network."]
