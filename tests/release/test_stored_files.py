"""What users stored with a release opens, and means the same."""

import json
from pathlib import Path

import numpy as np
import pytest

from dorf import Recognizer, live

STORED = Path(__file__).parent / "stored"
PREDICTIONS = {
    listing.parent / name: trials
    for listing in sorted(STORED.rglob("predictions.json"))
    for name, trials in json.loads(listing.read_text()).items()
}
# On this trial release 0.2.0 itself differs by 0.03 between processors with and without AVX-512.
TOLERANCES = {("amplitudes.dorf", "../one-antenna-circle.npz"): 0.04}


@pytest.mark.parametrize("path", PREDICTIONS, ids=lambda path: path.relative_to(STORED).as_posix())
def test_a_model_predicts_as_it_did_and_again_once_saved_anew(path, tmp_path):
    stored = Recognizer.load(path)
    stored.save(tmp_path / path.name)
    for model in (stored, Recognizer.load(tmp_path / path.name)):
        for trial, expected in PREDICTIONS[path].items():
            found = model.recognize(path.parent / trial)
            tolerance = TOLERANCES.get((path.name, trial), 0.02)
            assert found.probabilities == pytest.approx(expected["probabilities"], abs=tolerance)
            assert found.familiarity == pytest.approx(expected["familiarity"], abs=0.05)


@pytest.mark.parametrize("name", ["dorf-three-antennas.dorf", "0.2.0/three-antennas.dorf"])
def test_a_model_of_an_earlier_format_still_runs_live(name):
    model, trial = Recognizer.load(STORED / name), STORED / "three-antennas-circle.npz"
    assert [event.label for event in live.recognize(model, trial)] == ["circle"]


def test_an_export_has_the_same_arrays(cli, tmp_path):
    cli("extract", "three-antennas-circle.npz", "--grid", 2, "-o", tmp_path / "new.npz", cwd=STORED)
    old, new = np.load(STORED / "export.npz"), np.load(tmp_path / "new.npz")
    for name in old.files:
        assert (new[name].shape, new[name].dtype.kind) == (old[name].shape, old[name].dtype.kind), name
    for name in ("radial_velocity", "energy", "times"):
        assert np.linalg.norm(new[name] - old[name]) < 0.02 * np.linalg.norm(old[name]), name
    assert new["format_version"] == 1 and new["units"] == old["units"]
