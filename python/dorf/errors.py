"""The errors and warnings that dorf raises for input that it cannot use or trust."""


class DorfError(ValueError):
    """Input that dorf cannot use. The message says what was given and what was needed."""


class AmbiguousError(DorfError):
    """A file can be read in more than one way. The message names each way by the option that selects it."""


class NotApplicableError(DorfError):
    """A method cannot work on this kind of recording, such as an antenna ratio with one antenna."""


class FlawedRecordingWarning(UserWarning):
    """A recording got a label that cannot be trusted, since it is cut short, has gaps, or the like."""


class TooSlowError(NotApplicableError):
    """A recording has too few frames a second for a model that could otherwise take it."""
