"""Errors about trials that could not be used."""

from dorf.datasets.marks import files_of
from dorf.datasets.trial import Trial
from dorf.errors import DorfError, NotApplicableError


def plain_error(trial: Trial, error: DorfError | OSError) -> DorfError:
    """The error without its traceback, which holds the recording, or the path of a trial's only file."""
    text = (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
    if (files := files_of(trial.source)) and len(files.paths) == 1:
        text = text.removeprefix(f"{files.paths[0]}: ")
    return type(error)(text) if isinstance(error, DorfError) else DorfError(text)


def named_error(trial: Trial, error: DorfError) -> DorfError:
    """The error, beginning with the trial's name."""
    return error if str(error).startswith(f"{trial.name} ") else type(error)(f"{trial.name}: {error}")


def none_usable(errors: list[tuple[Trial, DorfError]]) -> DorfError:
    """One error for a data set of which every trial failed."""
    if not errors:
        return DorfError("there are no trials")
    for _, error in errors:
        if isinstance(error, NotApplicableError):
            return error
    first = named_error(*errors[0])
    return first if len(errors) == 1 else DorfError(f"none of the {len(errors):,} trials is usable; {first}")
