"""Learning the user from the gestures of a stream, across restarts."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from dorf._util.files import StrPath
from dorf.capture import Recording
from dorf.errors import DorfError
from dorf.live.side_file import SideFile
from dorf.methods import Method
from dorf.recognizer import Recognizer
from dorf.recognizer.detection.decoder import threshold_at
from dorf.recognizer.detection.peaks import Peak
from dorf.recognizer.prediction import SENSITIVITY

_SURE = 0.6
"""The least score that is learned from. On `gestures`, it keeps most hits and drops most false triggers."""
_BATCH = 4
_MOST_UNSAVED = 32
"""While saving fails, this many of the latest gestures are held in memory for the next try."""


class Adaptation:
    """A model that adapts to the gestures that it recognises.

    A model file stays as it is. What is learned goes into a file beside it, which is named after its content:
    the next run goes on from there, and a model that was trained again starts afresh. Several programs may
    add to that file at once.
    """

    def __init__(self, model: Recognizer | StrPath) -> None:
        self._file: SideFile | None = None
        if isinstance(model, str | os.PathLike):
            self._file, model = SideFile(Path(model)), Recognizer.load(model)
        if type(model.method_).adapt is Method.adapt:
            raise DorfError(f"the method {model.method_.name} cannot adapt without labels")
        self.model, self._original = model, copy(model)
        self.path = self._file.path if self._file else None
        self.problem: str | None = None
        """Why the last gestures could not be learned or kept, or why earlier ones could not be loaded."""
        self._waiting: list[Recording] = []
        self._unsaved: deque[Recording] = deque(maxlen=_MOST_UNSAVED)
        self._is_replay = False
        if self._file:
            self._load(self._file)

    @contextmanager
    def running(self, *, is_replay: bool) -> Iterator[None]:
        """One stream, at whose end the last gestures are learned. Those of a replay are not saved.

        Raises:
            DorfError: What was learned cannot be saved.
        """
        if self._file and not is_replay:
            self._file.check_writable()
        self._is_replay = is_replay
        try:
            yield
        finally:
            self.commit()
            self._is_replay = False
            if self._unsaved and not is_replay:
                raise DorfError(self.problem)

    def consider(self, peak: Peak) -> None:
        """Learn an event's gesture if it is no false trigger, as far as can be told.

        False triggers come amid other motion or with a low score, so it must stand alone and score well.
        """
        least = max(_SURE, threshold_at(self.model.detector_, SENSITIVITY / 2))
        if peak.recording and peak.is_alone and peak.scores.max() >= least:
            self.add(peak.recording)

    def add(self, recording: Recording) -> None:
        self._waiting.append(recording)
        if len(self._waiting) >= _BATCH:
            self.commit()

    def commit(self) -> None:
        """Learn what is waiting. A failure, such as a full disk, does not stop recognition."""
        recordings, self._waiting = self._waiting, []
        if self._file and not self._is_replay:
            self._unsaved.extend(recordings)
            if self._unsaved:
                self._save(self._file)
        elif recordings:
            self._learn(recordings)

    def _save(self, file: SideFile) -> None:
        try:
            with file.locked():
                self._load(file)  # Another program may have added its own gestures.
                if self._learn(self._unsaved):
                    file.write(self.model)
            self._unsaved.clear()
        except (DorfError, OSError) as error:
            self.problem = f"what was learned cannot be kept: {error}"

    def _load(self, file: SideFile) -> None:
        """Change the model in place, since the stream's detector holds it."""
        vars(self.model).update(vars(file.read() or self._original), sensitivity=self.model.sensitivity)
        if file.damage:
            self.problem = f"adapting starts afresh, since {file.damage}"

    def _learn(self, recordings: Sequence[Recording]) -> bool:
        try:
            self.model.adapt(list(recordings), cut=True)
        except DorfError as error:
            self.problem = f"the last gestures cannot be learned: {error}"
            return False
        self.problem = None
        return True
