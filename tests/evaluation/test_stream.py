"""`dorf evaluate --stream`: the matching, the scores, what each side hears, and the reports."""

import csv
import io
import json
import math
import re
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np
import pytest

from dorf import Dataset, DorfError, Recognizer, evaluate, load_dataset, simulate
from dorf.datasets import Marked
from dorf.evaluation import events
from dorf.evaluation.events import Span, StreamScore, Timeline, average_precision, mean_average_precision
from dorf.evaluation.render.timeline import MOST_KEYS, MOST_ROWS, layout
from dorf.methods import Method, create
from dorf.recognizer.detection.detector import Course, Detector
from dorf.recognizer.detection.matching import HIT, REPEAT, STRAY, WRONG, Replay, rate_bound
from dorf.recognizer.detection.peaks import Peak
from dorf.recognizer.detection.streams import Action, Plan, Streams
from support.evaluation import Guess, Nearest, arrays

LABELS = ["push-pull", "shake"]
SMALL = create("dorf", kernels=60)
FIGURES = ("recall", "precision", "f1", "map", "delay_s", "hours", "false_per_hour", "false_per_hour_bound")
JOINED, PLAYED = "Pre-cut trials were joined", "Marked recordings were played"
CLASSES = ["push", "shake", "walk"]
DETECTOR = Detector((Course(1, 1), Course(1, 1), Course(1, 1, is_sustained=True)), 2, 0.2, threshold=0.5)


def heard(actions, peaks, seconds=100):
    """A stream with actions `(label, start, end)`, and peaks `(label, start, end, score)` told 0.5 s late."""
    truth = [Action(label, start, end, (start, end), 1.0) for label, start, end in actions]
    rows = [np.eye(3)[CLASSES.index(peak[0])] for peak in peaks]
    found = [Peak(a, b, score * row, row, b + 0.5) for (_, a, b, score), row in zip(peaks, rows, strict=True)]
    return Replay((0, seconds), truth, found, DETECTOR, CLASSES, set())


def outcomes(stream, threshold=0.5):
    return [(event.outcome, event.action) for event in stream.events(threshold)]


def test_an_event_needs_a_third_of_its_time_in_an_action():
    actions = [("push", 10, 12)]
    assert outcomes(heard(actions, [("push", 10.9, 13.9, 0.9)])) == [(HIT, 0)]
    assert outcomes(heard(actions, [("push", 11.1, 14.1, 0.9)])) == [(STRAY, None)]
    assert outcomes(heard([], [("push", 10, 12, 0.9)])) == [(STRAY, None)]


def test_an_event_belongs_to_the_action_that_it_overlaps_most_whatever_its_label():
    actions = [("push", 10, 12), ("shake", 12, 14)]
    assert outcomes(heard(actions, [("push", 11.2, 13.2, 0.9)])) == [(WRONG, 1)]
    assert outcomes(heard(actions, [("push", 10.8, 12.8, 0.9)])) == [(HIT, 0)]


@pytest.mark.parametrize(("label", "second"), [("push", WRONG), ("walk", REPEAT)])
def test_a_second_event_is_false_unless_the_action_is_sustained(label, second):
    stream = heard([(label, 10, 16)], [(label, 10, 12, 0.6), (label, 13, 15, 0.9)])
    assert outcomes(stream) == [(HIT, 0), (second, 0)]
    assert [event.is_false for event in stream.events(0.5)] == [False, label == "push"]
    assert outcomes(stream, threshold=0.7) == [(HIT, 0)]


def test_average_precision_is_the_area_under_the_interpolated_curve():
    ranked = [("a", 0.9), (None, 0), ("a", 0.8), ("b", 0.5), ("c", 0.6)]
    # The precisions at the right events are 1, 2/4 and 3/5, and interpolation raises the second to 3/5.
    assert average_precision(ranked, 0.5, 4) == pytest.approx((1 + 3 / 5 + 3 / 5) / 4)
    assert average_precision(ranked, 0.55, 4) == pytest.approx((1 + 2 / 5) / 4)
    assert average_precision(ranked, 0.95, 4) == average_precision([], 0.5, 4) == 0


def test_map_ranks_all_streams_together_and_weighs_labels_alike():
    first = heard([("push", 10, 12), ("shake", 20, 22)], [("push", 10, 12, 0.3), ("shake", 20, 21.1, 0.9)])
    second = heard([("push", 10, 12), ("walk", 30, 40)], [("push", 10, 12, 0.9), ("push", 50, 52, 0.6)])
    # The pushes rank right, false, right. The shake overlaps by 0.55, so it counts at three of five overlaps.
    assert mean_average_precision([first, second]) == pytest.approx(((1 + 2 / 3) / 2 + 3 / 5 + 0) / 3)


def test_map_takes_the_events_of_a_sustained_action_as_one():
    parts = [("walk", start, start + 2.5, 0.9) for start in (10, 13, 17.5)]
    assert mean_average_precision([heard([("walk", 10, 20)], parts)]) == 1
    assert mean_average_precision([heard([("walk", 10, 20)], parts[:1])]) == 0


@pytest.mark.parametrize("count", [0, 1, 7])
def test_at_the_bound_so_few_triggers_have_a_chance_of_five_percent(count):
    mean = 2.5 * rate_bound(count, 2.5)
    assert sum(math.exp(-mean) * mean**k / math.factorial(k) for k in range(count + 1)) == pytest.approx(0.05)


def test_the_scores_of_a_constructed_stream():
    actions = [("push", 10, 12), ("shake", 20, 22), ("push", 30, 32), ("walk", 40, 50), ("shake", 60, 62)]
    spans = [("push", 10, 12), ("push", 20, 22), ("push", 30, 33), ("walk", 40, 42), ("walk", 44, 46)]
    stream = heard(actions, [(*span, 0.9) for span in spans], seconds=1800)
    score = events._score([events._Heard("ana", Plan((), ()), stream)])
    figures = (score.recall, score.precision, score.f1, score.hours, score.false_per_hour)
    assert figures == pytest.approx((3 / 5, 3 / 4, 2 / 3, 0.5, 2))
    assert score.false_per_hour_bound == pytest.approx(4.7439 / 0.5, abs=1e-3)
    assert score.delay_s == pytest.approx((0.5 + 1.5) / 2)  # The walk has no delay.
    (timeline,) = score.timelines
    assert [span.is_right for span in timeline.truth] == [True, False, True, True, False]
    assert [span.is_right for span in timeline.events] == [True, False, True, True, True]


@dataclass
class Uncalibrated(Nearest):
    name = "uncalibrated"
    calibrate = Method.calibrate


@pytest.fixture(scope="module")
def trials():
    return simulate.dataset(
        people=["ana", "ben"], gestures=["circle", "push-pull"], trials=5, links=2, frames=300
    )


@pytest.fixture(scope="module")
def sittings(tmp_path_factory):
    """A folder with each person's recording of eight gestures, and their rows for a manifest."""
    folder, rows = tmp_path_factory.mktemp("sittings"), []
    for person, name in enumerate(("ana", "ben")):
        made = simulate.stream(LABELS * 4, person=person, rest_s=4, links=1, seed=person)
        np.savez(folder / f"{name}.npz", csi=made.capture.csi, times=made.capture.times, carrier_hz=2.437e9)
        rows += [(f"{name}.npz", span.start, span.end, span.label, name) for span in made.spans]
    return folder, rows


def manifest(path, rows):
    lines = [f"{file},{start:.2f},{end:.2f},{label},{subject}" for file, start, end, label, subject in rows]
    path.write_text("\n".join(["path,start,end,label,subject", *lines]))
    return path


@pytest.fixture(scope="module")
def joined(trials):
    return evaluate(trials, [SMALL, Guess], stream=True)


def test_joined_trials_are_found_and_a_constant_answer_is_not(joined, trials):
    learned, guess = (result.stream for result in joined.methods.values())
    assert learned.actions == guess.actions == len(trials)
    assert (learned.joined, learned.played) == (True, False)
    # Each fold's model knows one person, so it takes some gestures of the other for strange ones.
    assert learned.recall > 0.5 and learned.precision > 0.9 and 0 < learned.delay_s < 2
    assert 0 < guess.recall <= 0.5 and guess.false > 0
    assert 0.8 * 3 * len(trials) <= 3600 * learned.hours <= 3 * len(trials)
    assert [each.fold for each in learned.timelines] == ["ana", "ben"]
    assert [note.split()[0] for note in joined.notes if "does not learn from streams" in note] == ["guess"]


def test_every_format_has_the_scores_and_says_that_trials_were_joined(joined):
    score = joined.methods["guess"].stream
    for text in (str(joined), joined.to_markdown(), joined.to_latex(), joined.to_html()):
        assert JOINED in text and PLAYED not in text and f"{score.false_per_hour_bound:.1f}" in text
    rows = csv.DictReader(io.StringIO(joined.to_csv().lstrip("\ufeff")))
    written = {r["of"]: float(r["value"]) for r in rows if (r["method"], r["measure"]) == ("guess", "stream")}
    assert written == {name: getattr(score, name) for name in (*FIGURES, "joined", "played")}
    stored = json.loads(joined.to_json())["methods"]["guess"]["stream"]
    assert written.items() <= stored.items()
    assert sum(span["is_right"] for each in stored["timelines"] for span in each["truth"]) == score.hits


def test_the_command_plays_a_manifest_with_one_label(cli, sittings, tmp_path):
    folder, rows = sittings
    marks = manifest(folder / "one.csv", [row for row in rows if row[3] == "shake"])
    picture = tmp_path / "timeline.svg"
    done = cli("evaluate", marks, "--stream", "--method", "dorf:kernels=60", "--json", "--report", picture)
    printed = json.loads(done.stdout)
    (stream,) = (method["stream"] for method in printed["methods"].values())
    assert printed["classes"] == ["background", "shake"]
    assert (stream["actions"], stream["joined"], stream["played"]) == (8, False, True)
    assert stream["f1"] >= 0.7
    assert {"ana.npz", "ben.npz", "1: shake"} <= texts_in(picture) and str(folder) not in done.stdout


def test_calibration_trials_are_not_played_and_a_method_without_that_step_is_trained_again(trials):
    report = evaluate(trials, [Nearest, Uncalibrated], calibrate=[1, 2], stream=True)
    assert {name: result.stream.actions for name, result in report.methods.items()} == {
        "nearest": 12,
        "uncalibrated": 12,
    }


@pytest.mark.parametrize("split", ["folds", "by", "one label", "two manifests", "calibrate"])
def test_no_frame_of_a_shared_recording_is_both_fitted_and_played(sittings, split, monkeypatch):
    folder, rows = sittings
    rows = [row for row in rows if row[4] == "ana"]
    in_turns = [(*row[:4], ("ana", "ben")[at // 2 % 2]) for at, row in enumerate(rows)]
    options = {"folds": 2} if split in ("folds", "one label") else {}
    if split == "two manifests":
        (folder / "other").mkdir()
        tested = [(f"../{row[0]}", *row[1:]) for row in in_turns if row[4] == "ben"]
        options["test"] = load_dataset(manifest(folder / "other/test.csv", tested), allow_one_person=True)
        rows = [row for row in in_turns if row[4] == "ana"]
    elif split == "one label":
        rows = [row for row in rows if row[3] == "shake"]
    elif split != "folds":
        rows, options = in_turns, {"calibrate": 1} if split == "calibrate" else {}
    fitted, folds = [], []
    fit_streams, fit_features, open_stream = Recognizer.fit_streams, Recognizer.fit_features, Streams.open

    def spy_fit(self, *arguments, **keywords):
        fitted.clear()
        return fit_streams(self, *arguments, **keywords)

    def spy_features(self, features, *arguments):
        marked = [trial.source for trial in features.trials if isinstance(trial.source, Marked)]
        fitted.extend((source.start_s, source.end_s) for source in marked)
        return fit_features(self, features, *arguments)

    def spy_open(self, plan):
        fitted.extend(filter(None, [plan.stretch]))
        return open_stream(self, plan)

    def spy_replay(model, plans, streams, replay=events.replay):
        folds.append((list(fitted), [plan.stretch for plan in plans]))
        return replay(model, plans, streams)

    monkeypatch.setattr(Recognizer, "fit_streams", spy_fit)
    monkeypatch.setattr(Recognizer, "fit_features", spy_features)
    monkeypatch.setattr(Streams, "open", spy_open)
    monkeypatch.setattr(events, "replay", spy_replay)
    data = load_dataset(manifest(folder / "shared.csv", rows), allow_one_person=True)
    score = evaluate(data, Nearest, stream=True, **options).methods["nearest"].stream
    assert score.actions == (8 if split in ("folds", "by") else 4)
    assert len(folds) == (1 if split == "two manifests" else 2)
    for learned, played in folds:
        assert max(min(a[1], b[1]) - max(a[0], b[0]) for a in learned for b in played) < 1e-6


def test_a_stream_that_cannot_be_made_is_named(trials, monkeypatch):
    def failing(self, plan, open_stream=Streams.open):
        if plan.trials[0].fields["subject"] == "dan":
            raise DorfError("a receiver gave no frames")
        return open_stream(self, plan)

    monkeypatch.setattr(Streams, "open", failing)
    tested = simulate.dataset(["dan", "eve"], ["circle", "push-pull"], 2, links=2, frames=300, seed=1)
    report = evaluate(trials, Nearest, test=tested, stream=True)
    assert [each.fold for each in report.methods["nearest"].stream.timelines] == ["eve"]
    assert re.search("1 of 2 streams could not be made.*a receiver gave no frames", str(report))


@pytest.mark.parametrize("options", [{"adapt": True}, {"seed": [0, 1]}])
def test_adapting_and_several_seeds_are_refused(trials, options):
    with pytest.raises(DorfError, match="one seed, and without adapting"):
        evaluate(trials, stream=True, **options)


def test_recordings_without_a_clock_are_refused_before_any_fit(monkeypatch):
    timed = arrays()
    data = Dataset.from_arrays([trial.load()[0].csi for trial in timed], timed.labels, timed.subjects)
    monkeypatch.setattr(Nearest, "fit", lambda *_: pytest.fail("a model was fitted"))
    with pytest.raises(DorfError, match=r"^a stream needs the frames' times.*--rate"):
        evaluate(data, Nearest, stream=True)


def with_streams(timelines):
    """A report whose one method has these streams."""
    report = evaluate(arrays(), Nearest)
    truth = [span for each in timelines for span in each.truth]
    false = sum(not span.is_right for each in timelines for span in each.events)
    hits = sum(span.is_right for span in truth)
    score = StreamScore(len(truth), hits, false, 1.0, 0.5, None, False, True, [], timelines)
    return replace(report, methods={"nearest": replace(report.methods["nearest"], stream=score)})


def regular(fold, seconds, labels):
    """An action every 6 s. Each fifth is missed, and has a false trigger after it."""
    truth = [Span(labels[at % len(labels)], 6 * at + 1, 6 * at + 3, at % 5 > 0) for at in range(seconds // 6)]
    found = [span if span.is_right else span._replace(start=span.end, end=span.end + 2) for span in truth]
    return Timeline(fold, "long.pcap", 0, seconds, truth, found)


def texts_in(path):
    return {each.text for each in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_the_time_line_flags_each_error_and_keeps_names_as_text(tmp_path):
    names = ["<script>alert(1)</script>", r"$\frac{a$", "_hidden", '"><img src=x>']
    report = with_streams([regular(names[0], 60, names)])
    page = report.to_html()
    assert "<script" not in page and "<img" not in page and "&lt;script&gt;alert(1)" in page
    assert (page.count("\u25bc"), page.count("\u2715"), page.count("Left out")) == (2, 2, 0)
    report.save(tmp_path / "timeline.svg")
    texts = texts_in(tmp_path / "timeline.svg")
    assert {text.split(" ", 1)[-1] for text in texts} >= {*names, "action", "trigger"}
    assert any(PLAYED in text for text in texts)
    (ax,) = report.figure("timeline").axes
    flags = [(line.get_marker(), *line.get_xydata()[0]) for line in ax.lines if line.get_marker() != "None"]
    assert flags == [("v", 2, -0.4), ("v", 32, -0.4), ("x", 4, 0.4), ("x", 34, 0.4)]
    assert ax.yaxis_inverted()  # So the truth is above the events.


def test_an_action_across_two_rows_is_drawn_in_both_and_flagged_once():
    stream = regular("ana", 180, LABELS)
    stream = stream._replace(truth=[*stream.truth[:5], Span("shake", 59.5, 61.5, False)])
    first, second, _ = layout(with_streams([stream])).charts[0].rows
    parts = [(bar.start, bar.end, bar.is_flagged) for bar in (first.truth[-1], *second.truth)]
    assert parts == [(59.5, 60, False), (0, 1.5, True)] and second.start == 60


@pytest.mark.parametrize(("streams", "seconds"), [(600, 60), (1, 36_000)])
def test_the_time_line_is_bounded_and_counts_what_it_leaves_out(streams, seconds):
    labels = [f"label {at}" for at in range(101)]
    report = with_streams([regular(f"p{at}", seconds, labels[at % 90 :]) for at in range(streams)])
    drawn = layout(report)
    (chart,) = drawn.charts
    assert (len(chart.rows), len(drawn.keys)) == (MOST_ROWS, MOST_KEYS)
    assert (chart.rows[8].fold, chart.rows[8].start) == (("p300", 0) if streams > 1 else ("p0", 18_000))
    counts = "5,840 of 6,000 actions, 1,168 of 1,200 misses and 1,168 of 1,200 false triggers"
    page = report.to_html()
    assert "16 of 600 rows" in page and counts in page and "The legend names 48 of" in page
    assert len(page) < 200_000 and report.figure("timeline").get_figheight() < 11


def test_a_report_without_streams_has_no_time_line(cli, tmp_path):
    report = evaluate(arrays(), Nearest)
    assert "Time line" not in report.to_html() and "stream" not in report.to_dict()["methods"]["nearest"]
    with pytest.raises(DorfError, match="a time line needs streams"):
        report.figure("timeline")
    refused = cli("evaluate", tmp_path, "--report", tmp_path / "timeline.pdf", status=1)
    assert "needs --stream" in refused.stderr


def test_real_marked_recordings(shared):
    score = evaluate(shared / "data/marked/marks.csv", stream=True).methods["dorf"].stream
    assert (score.actions, score.joined, score.played) == (64, False, True)
    assert score.f1 >= 0.8


def test_workers_of_a_cluster_give_the_same_events(joined, trials):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:  # fmt: skip
        remote = evaluate(trials, SMALL, stream=True, scheduler=cluster.scheduler_address)
    assert remote.methods[remote.best].stream.timelines == joined.methods[remote.best].stream.timelines
