"""The hub in one call: gestures from a source, or its signal and motion with no model."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import Any, Unpack

from dorf._util.files import StrPath
from dorf.live.events import Event, Status
from dorf.live.hub import Hub
from dorf.live.receivers import ReadOptions, Sources
from dorf.live.recognition import Model, Recognition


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
    recognition = Recognition(
        model,
        pause_s=pause_s,
        longest_s=longest_s,
        sequences=sequences,
        cooldown_s=cooldown_s,
        keep=keep,
        adapt=adapt,
    )
    with Hub(source, form=recognition.model.input_, **options) as hub:
        hub.join(recognition)
        yield from hub


def monitor(source: Sources, **options: Unpack[ReadOptions]) -> Generator[Status, None, None]:
    """A ``Status`` about four times a second of the stream, and as often while no frames come.

    ``source`` and the options are those of ``watch``.

    >>> any(status.moving for status in dorf.live.monitor("wave.pcap"))
    True
    """
    with Hub(source, may_grow=True, **options) as hub:
        yield from (item for item in hub if isinstance(item, Status))
