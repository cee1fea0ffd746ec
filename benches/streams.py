"""Events in streams of real recordings: python benches/streams.py [events] [files] [switch] [strange] [lamp]

Needs DORF_TEST_DATA. No public recording has hand gestures amid home life, so trials are joined end to end.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

import dorf
from dorf import live
from dorf.datasets import Dataset
from dorf.recognizer.detection.joining import joined
from harness import print_table
from results import load

PRE_CUT_SETS = ("gestures", "wiar", "esp32", "pi")
NO_MOVEMENT = "nm"
OWN_TRIALS = 15
FEW_TRIALS = 5
LAMP_TRAINED = 2 / 3


def events(sets):
    def row(name):
        (result,) = dorf.evaluate(load(name), stream=True).methods.values()
        found = result.stream
        shares = (result.mean, found.recall, found.precision, found.f1, found.map)
        return (
            name,
            *(f"{share:.1%}" for share in shares),
            f"{found.delay_s:.2f} s",
            f"{found.false_per_hour:.0f}",
        )

    header = ["Set", "Pre-cut accuracy", "Recall", "Precision", "F1", "mAP", "Delay", "False an hour"]
    print_table("dorf evaluate --stream", header, map(row, sets))


def labels_in(model, capture, **options):
    """The labels that `dorf live` gives, without unknown motion."""
    return [event.label for event in live.recognize(model, capture, **options) if not event.reason]


def outcome(labels, true):
    if labels == [true] or (not labels and true == NO_MOVEMENT):
        return "right"
    return "wrong" if len(labels) == 1 else "several" if labels else "none"


def files(sets):
    def row(name):
        data, counts, uncut = load(name), Counter(), 0
        for person in sorted(set(data.subjects)):
            model = dorf.Recognizer().fit(data[data.subjects != person])
            for trial in data[data.subjects == person]:
                try:
                    (capture,), true = trial.load(), trial.fields["label"]
                    uncut += model.recognize(capture).label == true
                    counts[outcome(labels_in(model, capture), true)] += 1
                except dorf.DorfError:
                    counts["none"] += 1
        kinds = [uncut, *(counts[kind] for kind in ("right", "wrong", "several", "none"))]
        return name, *(f"{count / len(data):.1%}" for count in kinds)

    header = ["Set", "Pre-cut accuracy", "Exactly one right event", "One wrong event", "Several", "None"]
    print_table("Single files played as streams", header, (row(name) for name in sets if name != "marked"))


def first_link(trial):
    (capture,) = trial.load()
    return replace(capture, csi=capture.csi[:1], info=replace(capture.info, links=capture.info.links[:1]))


def in_a_row(captures):
    """One stream of the trials, and the time at which each ends."""
    (stream,), slots = joined([(capture,) for capture in captures])
    return stream, np.array(slots)[:, 1]


def recipes():
    """The lamp guide's recipe on one link: two gestures are taught, two are background, and two are strange.

    Each case is a model, its two labels, their later trials, and the strange trials.
    """
    data = load("gestures")
    for person in sorted(set(data.subjects)):
        own = data[data.subjects == person]
        trials = {label: list(map(first_link, own[own.labels == label])) for label in sorted(set(own.labels))}
        for turn in range(3):
            order = np.roll(list(trials), turn)[[0, 3, 1, 4, 2, 5]].tolist()
            taught = [capture for label in order[:4] for capture in trials[label][:OWN_TRIALS]]
            names = np.repeat([*order[:2], "background", "background"], OWN_TRIALS)
            model = dorf.Recognizer().fit(Dataset.from_captures(taught, names, [person] * len(taught)))
            later = [trials[label][OWN_TRIALS:] for label in order[:2]]
            strange = trials[order[4]] + trials[order[5]]
            yield (
                model,
                order[:2],
                later,
                [strange[at] for at in np.random.default_rng(0).permutation(len(strange))],
            )


def switch(_):
    shares = defaultdict(list)
    for model, labels, later, strange in recipes():
        known = [(capture, label) for label, each in zip(labels, later, strict=True) for capture in each]
        shares["files", "works"] += [labels_in(model, capture) == [label] for capture, label in known]
        shares["files", "fires"] += [label in labels_in(model, each) for each in strange for label in labels]

        sequences = {"lamp": labels}
        stream, edges = in_a_row([capture for pair in zip(*later, strict=True) for capture in pair])
        found = list(live.recognize(model, stream, sequences=sequences))
        slots = {(event.label, int(edges.searchsorted((event.start + event.end) / 2))) for event in found}
        shares["one", "works"] += [(labels[at % 2], at) in slots for at in range(len(edges))]
        ends = {int(edges.searchsorted(event.end - 0.5)) for event in found if event.label == "lamp"}
        shares["two", "works"] += [at in ends for at in range(1, len(edges), 2)]

        counts = Counter(labels_in(model, in_a_row(strange)[0], sequences=sequences))
        shares["one", "fires"] += [counts[label] / len(strange) for label in labels]
        shares["two", "fires"].append(counts["lamp"] / (len(strange) - 1))
    names = {
        "files": "One gesture, in its own file",
        "one": "One gesture, joined",
        "two": "A sequence, joined",
    }
    rows = [
        (name, *(f"{np.mean(shares[key, kind]):.1%}" for kind in ("works", "fires")))
        for key, name in names.items()
    ]
    print_table("A switch on one link of `gestures`", ["Switch", "Works", "Fires on strange gestures"], rows)


def strange_cases():
    """Models of every second gesture and no background, each with its person's other trials."""
    data = load("gestures")
    is_known = np.isin(data.labels, sorted(set(data.labels))[::2])
    for person in sorted(set(data.subjects)):
        is_own, is_shown = data.subjects == person, np.zeros(len(data), bool)
        for label in set(data.labels[is_known]):
            is_shown[np.flatnonzero(is_own & (data.labels == label))[:FEW_TRIALS]] = True
        cases = {
            "Five own trials of each": (is_shown, lambda trial: trial.load()[0]),
            "The same on one link": (is_shown, first_link),
            "Other people's trials": (is_known & ~is_own, lambda trial: trial.load()[0]),
        }
        for name, (is_taught, view) in cases.items():
            taught, tested = data[is_taught], data[is_own & ~is_taught]
            model = dorf.Recognizer().fit(
                Dataset.from_captures(list(map(view, taught)), taught.labels, taught.subjects)
            )
            yield name, model, list(zip(map(view, tested), tested.labels, strict=True))


def strange(_):
    right, fired = defaultdict(list), defaultdict(list)
    for name, model, trials in strange_cases():
        for capture, true in trials:
            labels = labels_in(model, capture)
            if true in model.classes_:
                right[name].append(labels == [true])
            else:
                fired[name].append(bool(labels))
    rows = [(name, f"{np.mean(right[name]):.1%}", f"{np.mean(fired[name]):.1%}") for name in right]
    header = ["Trained on", "Known, with one right event", "Strange, with any label"]
    print_table("Every second gesture of `gestures` is known, and there is no background", header, rows)


def lamp_case():
    """A model of each label's earlier trials, and the later gestures."""
    data = load("lamp")
    is_early = np.zeros(len(data), bool)
    for label in set(data.labels):
        own = np.flatnonzero(data.labels == label)
        is_early[own[: round(LAMP_TRAINED * len(own))]] = True
    return dorf.Recognizer().fit(data[is_early]), data[~is_early & (data.labels != "background")]


def lamp(_):
    model, later = lamp_case()
    hits = sum(labels_in(model, trial.load()[0]) == [trial.fields["label"]] for trial in later)
    home = [trial.load()[0] for trial in load("home")]
    false = sum(len(labels_in(model, capture)) for capture in home)
    minutes = sum(np.ptp(capture.times) for capture in home) / 60
    header = ["Later gestures found", f"Events in {minutes:.0f} minutes of `home`"]
    print_table("A model of `lamp`", header, [[f"{hits} of {len(later)}", false]])


def main():
    parts = {part.__name__: part for part in (events, files, switch, strange, lamp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART", help=", ".join(parts))
    parser.add_argument("--sets", nargs="+", default=[*PRE_CUT_SETS, "marked"])
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given.sets)


if __name__ == "__main__":
    main()
