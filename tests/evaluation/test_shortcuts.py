"""Labels that can be told without the motion, and trials that stand on both sides."""

from dataclasses import replace

import numpy as np
import pytest

import dorf
from dorf import Capture, Dataset, DorfError, evaluate, simulate
from dorf.evaluation import copies
from support.evaluation import Guess, Nearest, arrays, blocks, table

GESTURES = "{subject}_{label}_{trial}.dat"


def one_gesture(**second):
    """The same gesture under the labels a and b, of which b is recorded with these settings."""
    rows = table(range(3), "ab", 6)
    usual = {"frames": 120, "rate_hz": 40, "links": 2, "subcarriers": 30}
    captures = [
        simulate.gesture("circle", person=person, seed=at, **usual | (second if label == "b" else {})).capture
        for at, (person, label, _) in enumerate(rows)
    ]
    people, labels, _ = zip(*rows, strict=True)
    return Dataset.from_captures(captures, labels, people)


@pytest.mark.parametrize(
    ("difference", "words"),
    [
        ({"faults": simulate.Faults(snr_db=24)}, "noise floor"),
        ({"rate_hz": 50, "frames": 150}, "length|rate"),
        ({"frames": 140}, "length"),
        ({"links": 1}, "antennas"),
    ],
)
def test_one_gesture_under_two_labels_is_reported_as_a_shortcut(difference, words):
    report = evaluate(one_gesture(**difference), Guess)
    printed = report.to_dict()
    assert printed["shortcuts"]["recording_properties"] > 0.9
    assert "recording_properties" in printed["shortcuts_above_chance"]
    for text in (printed["headline"], str(report).partition("Labels:")[0], report.to_markdown()):
        assert "Shortcut: " in text and any(f"above all their {word}" in text for word in words.split("|"))


def test_shuffled_labels_are_no_shortcut():
    data = one_gesture(faults=simulate.Faults(snr_db=24), frames=140)
    for seed in range(8):
        shuffled = data.with_fields(label=np.random.default_rng(seed).permutation(data.labels))
        assert "Shortcut" not in str(evaluate(shuffled, Guess))


def test_the_still_room_is_a_shortcut_only_where_it_is_on_both_sides():
    data = blocks(8).with_fields(trial=[*range(8)] * 6)
    for split in ({"by": "trial"}, {"folds": 4}, {"calibrate": 2}):
        assert (
            "100.0% of the labels can be told from the still room" in evaluate(data, Guess, **split).headline
        )
    assert "just before and after it were trained on" in evaluate(data, Guess, by="trial").headline
    assert "still room" not in evaluate(one_gesture(), Guess).headline


def test_the_still_room_of_real_gestures_gives_one_persons_labels_away(shared):
    data = dorf.load_dataset(shared / "data/gestures", GESTURES)
    across, within = (evaluate(data, Guess, folds=folds) for folds in (None, 5))
    assert across.shortcuts["static_channel"].mean < 0.45 and within.shortcuts["static_channel"].mean > 0.85
    assert not across.skipped and not across.notes
    shuffled = data.with_fields(label=np.random.default_rng(0).permutation(data.labels))
    assert "Shortcut" not in evaluate(shuffled, Guess).headline


def noise(count, frames=200, tones=52):
    values = 4 + np.random.default_rng(0).standard_normal((count, 2, tones, frames, 2)).view(complex)[..., 0]
    return [Capture.from_array(np.round(4 * csi), rate_hz=100) for csi in values]


CONVERSIONS = {
    "cut": lambda capture: capture.take(slice(77, 140)),
    "scaled": lambda capture: replace(capture, csi=capture.csi * 0.0137j),
    "rounded": lambda capture: replace(capture, csi=np.round(capture.csi * 61.3)),
    "amplitudes": lambda capture: Capture.from_array(np.abs(capture.csi).round(3), rate_hz=100),
    "one antenna": lambda capture: Capture.from_array(capture.csi[1:], rate_hz=100),
    "guard tones": lambda capture: Capture.from_array(
        np.pad(capture.csi, [(0, 0), (2, 2), (0, 0)]), rate_hz=50
    ),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_a_cut_or_converted_copy_is_found(conversion):
    captures = noise(18)
    captures[17], captures[1] = (CONVERSIONS[conversion](captures[at]) for at in (4, 0))

    class Any(Guess):
        def extract(self, recording):
            return {"level": np.ones(1)}

    people, labels, _ = zip(*table(), strict=True)
    assert dict(evaluate(Dataset.from_captures(captures, labels, people), Any).skipped) == {
        "trial 1": "it has the same content as trial 0",
        "trial 4": "it has the same content as trial 17, and the copies differ in subject",
        "trial 17": "it has the same content as trial 4, and the copies differ in subject",
    }


def test_real_files_under_another_name_as_npz_or_less_a_byte_cannot_score(shared, tmp_path):
    for number, path in enumerate(sorted((shared / "data/gestures").glob("kq_*"))[:8]):
        capture = dorf.read(path)
        (tmp_path / f"a_{number % 2}_{number}.dat").write_bytes(path.read_bytes())
        (tmp_path / f"b_{number % 2}_{number}.dat").write_bytes(path.read_bytes()[:-1])
        np.savez(tmp_path / f"c_{number % 2}_{number}.npz", csi=capture.csi, times=capture.times)
    with pytest.raises(DorfError, match=r"unusable \(24 of 24 trials\).*same content"):
        evaluate(dorf.load_dataset(tmp_path, "{subject}_{label}_{trial}.*"), Nearest)


def test_overlapping_windows_stay_but_are_never_trained_on_beside_each_other():
    windows = [whole.take(slice(60 * at, 60 * at + 120)) for whole in noise(2, 800) for at in range(12)]
    sizes = []

    class Counting(Nearest):
        def fit(self, features, labels, groups):
            sizes.append(len(features))
            super().fit(features, labels, groups)

    report = evaluate(Dataset.from_captures(windows, ["a"] * 12 + ["b"] * 12), Counting, folds=3)
    assert sorted(sizes) == [12, 14, 14] and report.methods["nearest"].trials == 24
    assert "Some trials share frames" in report.notes[-1]


def test_simulations_that_share_a_seed_or_a_motion_are_no_copies():
    faults = simulate.Faults(snr_db=15)
    rows = table(range(3), ["circle", "push-pull"], 2)
    captures = [simulate.gesture(g, person=p, seed=t, frames=300, faults=faults).capture for p, g, t in rows]
    people, labels, _ = zip(*rows, strict=True)
    for data in (Dataset.from_captures(captures, labels, people), blocks()):
        report = evaluate(data, Guess)
        assert not report.skipped and not report.notes


def test_many_copies_of_one_trial_are_compared_a_few_times_each(monkeypatch):
    (capture,) = noise(1, 40, 30)
    compared = []
    monkeypatch.setattr(
        copies, "_shared", lambda *pair, shared=copies._shared: compared.append(1) or shared(*pair)
    )
    scaled = [replace(capture, csi=capture.csi * (1 + at)) for at in range(120)]
    with pytest.raises(DorfError, match="120 of 120"):
        evaluate(Dataset.from_captures(scaled, [*"ab"] * 60, [*"xxyy"] * 30), Guess)
    assert len(compared) < 10 * len(scaled)


def test_recordings_with_and_without_a_clock_never_meet():
    data = arrays()
    bare = Dataset.from_captures(
        [replace(t.load()[0], times=None) for t in arrays(seed=1)], data.labels, data.subjects
    )
    assert evaluate(bare, Nearest).methods["nearest"].mean == 1
    for call in (lambda: evaluate(data + bare, Nearest), lambda: evaluate(data, Nearest, test=bare)):
        with pytest.raises(DorfError, match=r"18 of 36 trials have no clock.*--rate"):
            call()
