"""A model as an output of the hub."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from dorf._util.files import StrPath
from dorf.errors import DorfError, NotApplicableError
from dorf.fast.meter import MeterUpdate
from dorf.live.adapting import Adaptation
from dorf.live.detect.detector import LiveDetector
from dorf.live.events import Event, Status
from dorf.live.feed import STALE_S
from dorf.live.hub import Hub, Output
from dorf.live.keeping import keep as keep_event
from dorf.recognizer import Recognizer
from dorf.recognizer.detection.peaks import Frames

Model = Recognizer | Adaptation | StrPath


class Recognition(Output):
    """Gives an event for each action that ``model`` finds. The arguments are those of ``watch``."""

    def __init__(
        self,
        model: Model,
        *,
        pause_s: float | None = None,
        longest_s: float | None = None,
        sequences: Mapping[str, Sequence[Any]] | None = None,
        cooldown_s: float = 0.0,
        keep: StrPath | None = None,
        adapt: bool = False,
    ) -> None:
        self._adaptation = model if isinstance(model, Adaptation) else Adaptation(model) if adapt else None
        model = self._adaptation.model if self._adaptation else model
        recognizer = Recognizer.load(model) if isinstance(model, str | os.PathLike) else model
        assert not isinstance(recognizer, Adaptation)
        self.model = recognizer
        if recognizer.input_ and recognizer.input_.rate_hz is None:
            raise NotApplicableError("a stream needs a model that knows its rate: train again with --rate")
        self._detector = LiveDetector(
            recognizer, pause_s=pause_s, longest_s=longest_s, sequences=sequences, cooldown_s=cooldown_s
        )
        self._keep = None if keep is None else Path(keep)
        self._trouble: str | None = None
        self._stack = ExitStack()

    @property
    def problem(self) -> str | None:
        return self._trouble or (self._adaptation and self._adaptation.problem) or self._detector.problem

    def join(self, hub: Hub) -> None:
        sources = [inlet.source for inlet in hub.receivers.inlets]
        self._live = [source for source in sources if source.is_live]
        hub.tracker.configure(pause_s=self._detector.pause_s, kept_s=self._detector.kept_s)
        if self._keep:
            self._keep.mkdir(parents=True, exist_ok=True)
        if self._adaptation:
            is_replay = all(source.is_replay for source in sources)
            self._stack.enter_context(self._adaptation.running(is_replay=is_replay))

    def leave(self) -> None:
        self._stack.close()

    def detect(self, update: MeterUpdate, frames: Frames) -> Iterator[Event]:
        for event, _, peak, steps in self._detector.decisions(update, frames):
            if (age_s := max((each.waited_s for each in self._live), default=0.0)) > STALE_S:
                self._trouble = f"motion from {age_s:.0f} s ago was dropped, since dorf fell behind"
                continue
            yield replace(event, clock=datetime.now(UTC) - timedelta(seconds=age_s) if self._live else None)
            try:
                for gesture in (peak, *steps):
                    if self._keep and gesture and gesture.recording:
                        keep_event(self._keep, event, gesture.recording)
            except (DorfError, OSError) as error:
                self._trouble = f"an event could not be kept: {error}"
            if self._adaptation and peak:
                self._adaptation.consider(peak)

    def send(self, item: Event | Status) -> None:
        if isinstance(item, Status):
            self._trouble = None

    def check(self) -> None:
        self._detector.check()
