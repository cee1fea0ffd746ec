"""How much of the time `dorf monitor` says that someone moves: python benches/presence.py

Needs DORF_TEST_DATA. Each recording is a stream of its own, so a walk has no still start. Lower rates keep
every n-th frame, for the n that comes nearest.
"""

from dataclasses import replace

import numpy as np

from dorf import live, simulate
from harness import print_table
from results import load

SETTLING_S = 2
RATES_HZ = (100, 50, 25, 10)
LOOPED_S = 120
GESTURE_ENDS_S = 0.5


def captures(data, *labels):
    return [trial.load()[0] for trial in data if trial.fields["label"] in labels]


def share(streams):
    moving = [
        status.moving
        for stream in streams
        for status in live.monitor(stream)
        if status.time > stream.times[0] + SETTLING_S
    ]
    return f"{np.mean(moving):.1%}"


def thinned(capture, rate_hz):
    return capture.take(slice(None, None, max(1, round(1 / np.diff(capture.times).mean() / rate_hz))))


def at_each_rate(streams, prepare=lambda capture: capture):
    return [share(prepare(thinned(each, rate_hz)) for each in streams) for rate_hz in RATES_HZ]


def looped(capture):
    """Played forwards and backwards for ``LOOPED_S``, which gives a small bias the time to add up."""
    settled = capture.take(capture.times > capture.times[0] + SETTLING_S)
    count = int(LOOPED_S / np.diff(settled.times).mean())
    frames = np.pad(np.arange(len(settled.times)), (0, count - len(settled.times)), "reflect")
    return replace(settled.take(frames), times=np.r_[0, np.abs(np.diff(settled.times[frames])).cumsum()])


def switched(capture, dwell_s=0.25):
    """As from a router that switches at random to an antenna with another echo."""
    rng = np.random.default_rng(len(capture.times))
    is_other = np.cumsum(rng.random(len(capture.times)) < np.diff(capture.times).mean() / dwell_s) % 2
    turns = rng.random() + capture.info.subcarriers[:, None] * rng.uniform(0.5, 2) / 64
    other = capture.csi * (1 + rng.uniform(0.3, 0.7) * np.exp(2j * np.pi * turns))
    return replace(capture, csi=np.where(is_other, other, capture.csi).astype(np.complex64))


def rate_rows(home, chips):
    rooms = {"`home`": home} | {
        f"`home`, {room}": home[home.subjects == room] for room in sorted(set(home.subjects))
    }
    for name, data in rooms.items():
        yield f"{name}: walking and running", *at_each_rate(captures(data, "walk", "run"))
        yield f"{name}: empty", *at_each_rate(captures(data, "empty"))
    yield "`home`: sitting and standing", *at_each_rate(captures(home, "sit", "stand"))
    yield "`home`: empty, looped", *at_each_rate(captures(home, "empty"), looped)
    yield "`home`: empty, with simulated switching", *at_each_rate(captures(home, "empty"), switched)
    yield "`presence`: moving", *at_each_rate(captures(chips, "moving"))
    yield "`presence`: still", *at_each_rate(captures(chips, "still"))
    yield "`presence`: still, looped", *at_each_rate(captures(chips, "still"), looped)


def after_gestures():
    moving = []
    for name in ("circle", "push-pull"):
        for person in range(4):
            truth = simulate.stream([name], person=person, rest_s=6)
            ended_s = truth.spans[0].end + GESTURE_ENDS_S
            moving += [status.moving for status in live.monitor(truth.capture) if status.time > ended_s]
    return f"{np.mean(moving):.1%}"


def other_rows():
    pi = load("pi")
    yield "`pi`: walking", share(captures(pi, "walking"))
    yield "`pi`: no movement", share(captures(pi, "nm"))
    yield "`pi`: no movement, looped", share(map(looped, captures(pi, "nm")))
    yield "`esp32`: walking", share(captures(load("esp32"), "WA"))
    yield f"Simulated: from {GESTURE_ENDS_S} s after a gesture", after_gestures()


def main():
    home, chips = load("home"), load("presence")
    header = ["Recordings", *(f"{rate_hz} Hz" for rate_hz in RATES_HZ)]
    print_table(f"Time called moving, from {SETTLING_S} s on", header, rate_rows(home, chips))
    print_table("The same on other sets", ["Recordings", "Moving"], other_rows())


if __name__ == "__main__":
    main()
