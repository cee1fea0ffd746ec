"""Real recordings played as streams, to a model that never saw their person.

python benches/streams.py [gestures] [wiar] [esp32] [pi] [strange] [presence]
    [--method NAME] [--person NAME]...

Needs DORF_TEST_DATA. Each recording holds one action, and should give one event, with its label.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

import dorf
from dorf import live
from dorf.datasets import Dataset
from harness import print_table
from results import load

ACTION_SETS = ("gestures", "wiar", "esp32", "pi")
NO_MOVEMENT = "nm"
OWN_TRIALS = 5
SETTLING_S = 2


def play(model, capture):
    """The labels of the events, and how long after its action each came before the recording's end."""
    labels, delays_s, waiting = [], [], []
    for item in live.watch(model, capture):
        if isinstance(item, live.Event):
            labels.append(item.label)
            waiting.append(item.end)
        elif item.time < capture.times[-1]:
            delays_s += [item.time - end for end in waiting]
            waiting = []
    return labels, delays_s


def outcome(labels, true):
    if labels == [true] or (not labels and true == NO_MOVEMENT):
        return "right"
    if len(labels) != 1:
        return "several" if labels else "none"
    return "unknown" if labels == [live.UNKNOWN] else "wrong"


def actions(name, method, people):
    data, counts, uncut, waits_s = load(name), Counter(), 0, []
    for person in sorted(set(data.subjects) & set(people or data.subjects)):
        model = dorf.Recognizer(method).fit(data[data.subjects != person])
        for trial in data[data.subjects == person]:
            try:
                (capture,), true = trial.load(), trial.fields["label"]
                uncut += model.recognize(capture).label == true
                labels, delays_s = play(model, capture)
            except dorf.DorfError:
                labels, delays_s, true = [], [], None
            counts[outcome(labels, true)] += 1
            waits_s += delays_s
    shares = [counts[kind] / counts.total() for kind in ("right", "wrong", "unknown", "several", "none")]
    wait = f"{np.median(waits_s):.1f} s" if waits_s else "-"
    return name, counts.total(), *(f"{share:.1%}" for share in (uncut / counts.total(), *shares)), wait


def first_link(capture):
    return replace(capture, csi=capture.csi[:1], info=replace(capture.info, links=capture.info.links[:1]))


def strange_cases(method, people):
    """For each way to train: a model of every second gesture, and its person's other trials."""
    data = load("gestures")
    is_known = np.isin(data.labels, sorted(set(data.labels))[::2])
    for person in sorted(set(data.subjects) & set(people or data.subjects)):
        is_own = data.subjects == person
        is_shown = np.zeros(len(data), bool)
        for label in set(data.labels[is_known]):
            is_shown[np.flatnonzero(is_own & (data.labels == label))[:OWN_TRIALS]] = True
        cases = {
            "Five own trials": (is_shown, lambda capture: capture),
            "The same on one link": (is_shown, first_link),
            "Other people's trials": (is_known & ~is_own, lambda capture: capture),
        }
        for name, (is_taught, view) in cases.items():
            taught, tested = data[is_taught], data[is_own & ~is_taught]
            captures = [view(trial.load()[0]) for trial in taught]
            model = dorf.Recognizer(method).fit(
                Dataset.from_captures(captures, taught.labels, taught.subjects)
            )
            yield name, model, [(view(trial.load()[0]), trial.fields["label"]) for trial in tested]


def strange(method, people):
    right, fired = defaultdict(list), defaultdict(list)
    for name, model, trials in strange_cases(method, people):
        for capture, true in trials:
            labels = play(model, capture)[0]
            if true in model.classes_:
                right[name].append(labels == [true])
            else:
                fired[name].append(any(label != live.UNKNOWN for label in labels))
    rows = [(name, f"{np.mean(right[name]):.1%}", f"{np.mean(fired[name]):.1%}") for name in right]
    header = ["Trained on", "Known, with one right event", "Strange, with any label"]
    print_table("Every second gesture of `gestures` is known", header, rows)


def presence():
    def moving(*captures):
        """Of the last capture, which follows the others without a break."""
        starts = np.cumsum([0, *(capture.times[-1] + 0.01 for capture in captures)])
        times = np.concatenate([each.times + start for each, start in zip(captures, starts, strict=False)])
        csi = np.concatenate([capture.csi for capture in captures], axis=-1)
        statuses = live.monitor(replace(captures[0], csi=csi, times=times, rssi_dbm=None))
        return [status.moving for status in statuses if status.time > starts[-2] + SETTLING_S]

    data, columns = load("presence"), ([], [], [])
    for chip in sorted(set(data.subjects)):
        own = {trial.fields["label"]: trial.load()[0] for trial in data[data.subjects == chip]}
        found = moving(own["still"]), moving(own["still"], own["moving"]), moving(own["moving"])
        for column, statuses in zip(columns, found, strict=True):
            column += statuses
    header = ["Moving, in a still room", "Found, after a still room", "Found, with no still start"]
    print_table("Presence on five ESP32 chips", header, [[f"{np.mean(each):.1%}" for each in columns]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*ACTION_SETS, "strange", "presence"])
    parser.add_argument("--method", default="dorf")
    parser.add_argument("--person", action="append", help="Hold out only these.")
    given = parser.parse_args()
    if names := [name for name in given.sets if name in ACTION_SETS]:
        header = ["Set", "Files", "Uncut", "One right event", "Wrong", "Unknown", "Several", "None", "Delay"]
        rows = (actions(name, given.method, given.person) for name in names)
        print_table("Played as streams", header, rows)
    if "strange" in given.sets:
        strange(given.method, given.person)
    if "presence" in given.sets:
        presence()


if __name__ == "__main__":
    main()
