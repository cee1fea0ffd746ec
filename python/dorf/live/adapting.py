"""Learning the user from the gestures of a stream, across restarts."""

import os
from pathlib import Path

from dorf._util.file_kinds import MODEL
from dorf._util.files import StrPath, check_destination
from dorf.capture import Recording
from dorf.datasets.trial import file_digest
from dorf.errors import DorfError
from dorf.methods import Method
from dorf.recognizer import Recognizer

_BATCH = 4


class Adaptation:
    """A model that adapts to the gestures that it recognises.

    A model file stays as it is. What is learned goes into a file beside it, which is named after its content:
    the next run goes on from there, and a model that was trained again starts afresh.
    """

    def __init__(self, model: Recognizer | StrPath) -> None:
        self.path: Path | None = None
        if isinstance(model, str | os.PathLike):
            original, model = Path(model), Recognizer.load(model)
            self.path = original.with_name(f"{original.stem}.adapted-{file_digest(original)[:8]}.dorf")
            check_destination(self.path, MODEL)
            if self.path.exists():
                sensitivity, model = model.sensitivity, Recognizer.load(self.path)
                model.sensitivity = sensitivity
        if type(model.method_).adapt is Method.adapt:
            raise DorfError(f"the method {model.method_.name} cannot adapt without labels")
        self.model = model
        self.problem: str | None = None
        """Why the last gestures could not be learned or kept."""
        self._waiting: list[Recording] = []

    def add(self, recording: Recording) -> None:
        self._waiting.append(recording)
        if len(self._waiting) >= _BATCH:
            self.commit()

    def commit(self) -> None:
        """Learn what is waiting. A failure, such as a full disk, does not stop recognition."""
        recordings, self._waiting = self._waiting, []
        if not recordings:
            return
        try:
            self.model.adapt(recordings, cut=True)
            if self.path:
                self.model.save(self.path)
            self.problem = None
        except (DorfError, OSError) as error:
            self.problem = f"what was learned cannot be kept: {error}"
