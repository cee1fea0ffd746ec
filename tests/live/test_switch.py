"""A switch that one can live with: sequences, the cooldown, background, and what is learned from events."""

import json

import numpy as np
import pytest

import dorf
from dorf import DorfError, live, simulate
from dorf.datasets import Dataset
from dorf.recognizer.detection.decoder import Decoder, threshold_at
from dorf.recognizer.detection.detector import THRESHOLD, Course, Detector
from dorf.recognizer.detection.estimate import StreamEstimate
from dorf.recognizer.detection.matching import Replay
from dorf.recognizer.detection.peaks import Peak
from dorf.recognizer.detection.streams import Action
from dorf.recognizer.detection.threshold import FALSE_PER_HOUR, with_threshold
from dorf.simulate import Person, encode
from support.streams import LABELS

CLASSES = ["a", "b", "background"]
DETECTOR = Detector((Course(1.0, 10.0), Course(1.0, 10.0), Course()), window_s=1.5, hop_s=0.24)
LAMP = {"lamp": ["a", "b"]}


def peak(label, end, score, *, is_alone=True):
    row = np.eye(3)[CLASSES.index(label)]
    return Peak(end - 1, end, score * row, row, end, is_alone=is_alone)


def decoded(peaks, detector=DETECTOR, **options):
    return [each.event.label for each in Decoder(detector, CLASSES, 0.5, **options).decide(peaks)]


def labels_in(model, capture, **options):
    return [event.label for event in live.recognize(model, capture, **options)]


@pytest.mark.parametrize(
    ("peaks", "labels"),
    [
        ([("a", 2, 0.9), ("b", 4, 0.9)], ["a", "b", "lamp"]),
        ([("a", 2, 0.9), ("b", 4, 0.1)], ["a", "lamp"]),
        ([("a", 2, 0.15), ("b", 4, 0.15)], []),
        ([("b", 2, 0.9), ("a", 4, 0.9)], ["b", "a"]),
        ([("a", 2, 0.9), ("b", 7, 0.9)], ["a", "b"]),
        ([("a", 2, 0.9), ("b", 2.2, 0.9)], ["a"]),
        ([("a", 2, 0.9), ("b", 3.5, 0.9), ("b", 5, 0.9)], ["a", "b", "lamp", "b"]),
    ],
    ids=["both clear", "one weak", "both weak", "reversed", "too late", "one motion", "used once"],
)
def test_a_sequence_is_judged_by_its_order_and_its_joint_score(peaks, labels):
    assert decoded([peak(*each) for each in peaks], sequences=LAMP) == labels


def test_the_cooldown_holds_back_each_label_by_itself():
    peaks = [peak("a", 2, 0.9), peak("b", 4, 0.9), peak("a", 6, 0.9), peak("a", 8, 0.9)]
    assert decoded(peaks, cooldown_s=5) == ["a", "b", "a"]
    assert decoded(peaks) == ["a", "b", "a", "a"]


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        ({"lamp": ["a"]}, "2 to 8"),
        ({"lamp": "ab"}, "a list"),
        ({"lamp": ["a", "c"]}, "gestures are a, b"),
        ({"lamp": ["a", "background"]}, "gestures are a, b"),
        ({"a": ["a", "b"]}, "no label"),
        ({"": ["a", "b"]}, "needs a name"),
        ({"two": ["a", "b"], "three": ["a", "b", "a"]}, "'three' holds 'two'"),
    ],
)
def test_a_sequence_that_cannot_fire_is_refused(sequences, message):
    with pytest.raises(DorfError, match=message):
        decoded([], sequences=sequences)


def test_with_a_longest_time_nothing_fires_within_longer_motion():
    assert decoded([peak("a", 2, 0.9, is_alone=False), peak("b", 9, 0.9)], longest_s=3) == ["b"]


def test_the_sensitivity_moves_the_fitted_threshold():
    low, middle, high = (threshold_at(DETECTOR, sensitivity) for sensitivity in (0.25, 0.5, 0.75))
    assert low > middle > high and middle == pytest.approx(THRESHOLD)


def replay(hit_scores, false_scores, hours):
    ends = 10 + 5 * np.arange(len(hit_scores) + len(false_scores))
    peaks = [peak("a", end, score) for end, score in zip(ends, [*hit_scores, *false_scores], strict=True)]
    actions = [Action("a", end - 1, end, (end - 2, end + 1), 10) for end in ends[: len(hit_scores)]]
    return Replay((0, 3600 * hours), actions, peaks, DETECTOR, CLASSES, set())


def test_the_threshold_aims_at_the_rate_of_false_triggers():
    def false_scores(hours):  # 100 an hour, with the exponential tail that is assumed.
        log_odds = -4 - np.log((np.arange(100 * hours) + 0.5) / (100 * hours))
        return 1 / (1 + np.exp(-log_odds))

    fitted = with_threshold(DETECTOR, [replay([0.99] * 20, false_scores(1), 1)], is_one_person=False)
    per_hour = np.sum(false_scores(1000) >= fitted.threshold) / 1000
    assert per_hour == pytest.approx(FALSE_PER_HOUR, rel=0.4)


def test_the_threshold_keeps_half_of_the_hits():
    hits = np.linspace(0.2, 0.6, 21)
    fitted = with_threshold(DETECTOR, [replay(hits, np.linspace(0.1, 0.9, 50), 1)], is_one_person=False)
    assert fitted.threshold == pytest.approx(0.4, abs=0.001)


def test_a_pairs_bound_follows_from_its_gestures_and_a_pair_without_hits_is_not_the_best():
    heard = replay([0.9] * 10, [0.9] * 30, 0.1)
    heard.actions.append(Action("b", 350, 351, (349, 352), 10))
    assert StreamEstimate.of([heard], 0.5, is_joined=False).best.labels == ("a",)
    heard.peaks.append(peak("b", 351, 0.9))
    estimate = StreamEstimate.of([heard], 0.5, is_joined=False)
    bounds = [each.false_per_hour_bound for each in estimate.gestures]
    heard.actions.extend(Action("b", at, at + 1, (at, at + 1), 10) for at in (353, 355, 357, 359))
    heard.peaks.extend(peak("b", at + 1, 0.1) for at in (353, 355, 357, 359))
    best = StreamEstimate.of([heard], 0.5, is_joined=False).best
    assert best.labels == ("b", "a") and best.false_per_hour_bound == pytest.approx(
        np.prod(bounds) * 3 / 3600
    )


def test_an_action_amid_motion_needs_a_higher_score_if_none_came_so_in_training():
    fitted = with_threshold(DETECTOR, [replay([0.9] * 20, [0.02, 0.03, 0.04], 1)], is_one_person=False)
    assert decoded([peak("a", 2, 0.6), peak("b", 5, 0.6, is_alone=False)], fitted) == ["a"]


@pytest.fixture(scope="module")
def stream():
    return simulate.stream(LABELS * 2, person=Person(), rest_s=1).capture


def test_sequence_and_cooldown_on_the_command_line(cli, model_for, stream, tmp_path):
    (source := tmp_path / "a.pcap").write_bytes(encode.nexmon_pcap(stream))

    def heard(*options):
        lines = cli("live", model_for(), "--source", source, "--json", *options).stdout.splitlines()
        return [json.loads(line)["label"] for line in lines]

    assert heard("--sequence", "lamp = push-pull, shake") == [*LABELS, "lamp"] * 2
    assert heard("--sequence", "lamp=push-pull,shake", "--cooldown", 60) == [*LABELS, "lamp"]
    done = cli("live", model_for(), "--source", source, "--sequence", "lamp", status=1)
    assert "as in lamp=push-pull,shake" in done.stderr


def test_a_sequence_keeps_a_file_for_each_gesture(model_for, stream, tmp_path):
    assert labels_in(model_for(), stream, sequences={"lamp": LABELS}, keep=tmp_path).count("lamp") == 2
    assert len(list(tmp_path.glob("*-lamp*.npz"))) == 4


def test_a_kept_event_that_is_trained_on_as_background_no_longer_fires(model_for, tmp_path):
    stream = simulate.stream(LABELS * 4, person=Person()).capture
    assert labels_in(model_for(), stream, keep=tmp_path) == LABELS * 4
    wrong = sorted(tmp_path.glob("*-shake*.npz"))
    assert len(wrong) == 4 and len(list(tmp_path.iterdir())) == 8

    captures = [trial.load()[0] for trial in simulate.dataset(4, ["push-pull"], 4, frames=400)]
    labels = ["push-pull"] * len(captures) + ["background"] * len(wrong)
    model = dorf.Recognizer().fit(Dataset.from_captures(captures + list(map(dorf.read, wrong)), labels))
    assert not model.skipped_
    assert [label for label in labels_in(model, stream) if label != "unknown"] == ["push-pull"] * 4


def test_adapting_takes_only_clear_gestures_that_stand_alone(model_for, monkeypatch):
    adaptation, added = live.Adaptation(dorf.Recognizer.load(model_for())), []
    monkeypatch.setattr(adaptation, "add", added.append)
    for name, score, is_alone in [("clear", 0.9, True), ("amid", 0.9, False), ("weak", 0.5, True)]:
        adaptation.consider(peak("a", 2, score, is_alone=is_alone)._replace(recording=name))
    assert added == ["clear"]


def test_adapting_to_background_alone_changes_nothing():
    data = simulate.dataset(3, [*LABELS, "circle"], 4, frames=400)
    labels = np.where(data.labels == "circle", "background", data.labels)
    model = dorf.Recognizer(streams=False).fit(data, labels)
    before = model.predict_proba(data)
    np.testing.assert_allclose(
        model.adapt(data[labels == "background"]).predict_proba(data), before, atol=1e-5
    )


def test_it_says_when_most_motion_is_unfamiliar(model_for):
    def problems(labels):
        items = live.watch(model_for(), simulate.stream(labels, person=Person()).capture)
        return {item.problem for item in items if isinstance(item, live.Status)} - {None}

    (problem,) = problems(["circle"] * 10)
    assert "most motion is unfamiliar" in problem and "dorf calibrate" in problem
    assert not problems(LABELS * 5)


def test_training_states_hits_and_false_triggers_and_the_model_keeps_them(model_for):
    estimate = dorf.Recognizer.load(model_for()).stream_estimate_
    assert [each.labels for each in estimate.gestures] == [(label,) for label in LABELS]
    for gesture in estimate.gestures:
        assert gesture.hits > 0.8 and gesture.false_per_hour_bound >= 2.99 / estimate.hours
    assert estimate.hours == pytest.approx(32 * 4 / 3600, rel=0.15) and estimate.best.labels == tuple(LABELS)
    assert "--sequence NAME=push-pull,shake" in str(estimate) and "--background 3600" in str(estimate)


def test_without_streams_trials_get_the_same_answers_and_actions_end_at_pauses(model_for, stream):
    data = simulate.dataset(4, LABELS, 4, frames=400)
    quick, full = dorf.Recognizer(streams=False).fit(data), dorf.Recognizer.load(model_for())
    np.testing.assert_allclose(quick.predict_proba(data), full.predict_proba(data), atol=1e-4)
    assert quick.stream_estimate_ is None and labels_in(quick, stream) == LABELS * 2


def test_a_model_of_the_lamp_is_silent_in_another_home(shared):
    data = dorf.load_dataset(shared / "data/lamp")
    is_early = np.zeros(len(data), bool)
    for label in set(data.labels):
        own = np.flatnonzero(data.labels == label)
        is_early[own[: 2 * len(own) // 3]] = True
    model = dorf.Recognizer().fit(data[is_early])
    later = data[~is_early & (data.labels != "background")]
    assert sum(labels_in(model, trial.load()[0]) == [trial.fields["label"]] for trial in later) >= 15
    home = [path for path in (shared / "data/home").rglob("*") if path.is_file()]
    assert home and not {label for path in home for label in labels_in(model, path)} - {"unknown"}


def test_the_lowest_sensitivity_still_passes_a_clear_gesture(model_for):
    model = dorf.Recognizer.load(model_for())
    model.sensitivity = 0
    capture = simulate.stream(LABELS[:1], person=Person()).capture
    assert [event.label for event in live.recognize(model, capture)] == LABELS[:1]
