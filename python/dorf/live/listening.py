"""From sources to recognised gestures."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Unpack

from dorf._util.files import StrPath
from dorf.errors import DorfError, NotApplicableError
from dorf.fast.meter import MeterUpdate
from dorf.live.adapting import Adaptation
from dorf.live.detect.tracker import Tracker
from dorf.live.events import Event, Status
from dorf.live.feed import STALE_S, Replay
from dorf.live.keeping import keep as keep_event
from dorf.live.monitoring import follow
from dorf.live.receivers import ReadOptions, Sources, each_of, open_receivers
from dorf.live.recognising import LiveDetector
from dorf.live.sources import is_file
from dorf.recognizer import Recognizer
from dorf.recognizer.detection.peaks import Frames

Model = Recognizer | Adaptation | StrPath
_Item = tuple[MeterUpdate | Status, Frames]


class Options(ReadOptions, total=False):
    pause_s: float | None
    longest_s: float | None
    sequences: Mapping[str, Sequence[Any]] | None
    cooldown_s: float
    keep: StrPath | None
    adapt: bool


def recognize(model: Model, source: Sources, **options: Unpack[Options]) -> Generator[Event, None, None]:
    """Each gesture in ``source``, as soon as it has ended. The arguments are those of ``watch``.

    >>> [event.label for event in dorf.live.recognize("m.dorf", "wave.pcap")]
    ['push-pull']
    """
    with closing(watch(model, source, **options)) as items:
        yield from (item for item in items if isinstance(item, Event))


def watch(
    model: Model,
    source: Sources,
    *,
    pause_s: float | None = None,
    longest_s: float | None = None,
    sequences: Mapping[str, Sequence[Any]] | None = None,
    cooldown_s: float = 0.0,
    keep: StrPath | None = None,
    adapt: bool = False,
    **options: Unpack[ReadOptions],
) -> Generator[Event | Status, None, None]:
    """The events of ``recognize``, and between them a ``Status`` several times a second.

    ``source`` is a capture or whatever ``open_source`` takes, or a tuple with one for each receiver.
    ``carrier_hz``, ``rate_hz`` and the like are those of ``dorf.read``, and ``speed`` replays at that
    multiple of real time.

    Args:
        pause_s: The stillness that ends an action. By default the model says where actions end.
        longest_s: Motion that lasts longer is unknown.
        sequences: Gestures in order, under the label that their own event gets.
        cooldown_s: After an event, its label gives no other for this long.
        keep: A folder for the frames of each event. A sequence gives a file for each of its gestures.
        adapt: Make the model an ``Adaptation``, which saves what it learns unless the source is a file or a
            capture.

    >>> for item in dorf.live.watch("m.dorf", "wave.pcap"):
    ...     if isinstance(item, dorf.live.Event):
    ...         print(item.label)
    push-pull
    """
    adaptation = model if isinstance(model, Adaptation) else Adaptation(model) if adapt else None
    model = adaptation.model if adaptation else model
    recognizer = Recognizer.load(model) if isinstance(model, str | os.PathLike) else model
    assert not isinstance(recognizer, Adaptation)
    form, count = recognizer.input_, len(each_of(source))
    if form and form.rate_hz is None:
        raise NotApplicableError("a stream needs a model that knows its rate: train again with --rate")
    if form and count not in {len(setup.radios) for setup in form.setups}:
        raise NotApplicableError(
            f"the model was trained on {form.receivers} receiver{'s' if form.receivers > 1 else ''}, "
            f"and takes a source for each, in their order; got {count}"
        )
    detector = LiveDetector(
        recognizer, pause_s=pause_s, longest_s=longest_s, sequences=sequences, cooldown_s=cooldown_s
    )
    tracker = Tracker(count, pause_s=detector.pause_s, kept_s=detector.kept_s)
    if keep is not None:
        Path(keep).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if form:
            options["like"] = {**form.readings, **(options.get("like") or {})}
        receivers = stack.enter_context(open_receivers(source, form.transmitters if form else (), **options))
        live = [feed.source for feed in receivers.feeds if feed.source.is_live]
        trouble = None
        if adaptation:
            is_replay = all(isinstance(feed, Replay) or feed.source.is_replay for feed in receivers.feeds)
            stack.enter_context(adaptation.running(is_replay=is_replay))
        items: Iterator[_Item] = ((item, tracker.frames) for item in follow(receivers, tracker))
        if all(map(is_file, each_of(source))) and not options.get("speed"):
            items = stack.enter_context(closing(_ahead(items)))
        for item, frames in items:
            if isinstance(item, Status):
                problem = item.problem or trouble or (adaptation.problem if adaptation else None)
                problem = problem or detector.problem
                yield item._replace(problem=problem) if problem else item
                trouble = None
                continue
            for event, _, peak, steps in detector.decisions(item, frames):
                if (age_s := max((each.waited_s for each in live), default=0.0)) > STALE_S:
                    trouble = f"motion from {age_s:.0f} s ago was dropped, since dorf fell behind"
                    continue
                clock = datetime.now(UTC) - timedelta(seconds=age_s) if live else None
                yield replace(event, clock=clock)
                try:
                    for gesture in (peak, *steps):
                        if keep is not None and gesture and gesture.recording:
                            keep_event(Path(keep), event, gesture.recording)
                except (DorfError, OSError) as error:
                    trouble = f"an event could not be kept: {error}"
                if adaptation and peak:
                    adaptation.consider(peak)


def _ahead(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """Reads and measures the next stretch of a file on a thread, while the last one is being named."""

    def take(stretch: list[_Item]) -> None:
        for item in items:
            stretch.append(item)
            if item[1] is not stretch[0][1]:  # The meter has taken its next step.
                return

    with ThreadPoolExecutor(1) as pool:
        coming: list[_Item] = []
        taking = pool.submit(take, coming)
        while not taking.exception() and coming:
            stretch, coming = coming, []
            taking = pool.submit(take, coming)
            yield from stretch
        yield from coming
        taking.result()
