"""Errors about trials that could not be used."""

from collections.abc import Sequence

from dorf.datasets.trial import Files, Trial
from dorf.errors import DorfError, NotApplicableError

_MOST_ODD_CLOCKS = 0.1
"""Up to this share of a data set may differ in having a clock. More are no accident, and need a rate."""


def plain_error(trial: Trial, error: DorfError | OSError) -> DorfError:
    """The error without its traceback, which holds the recording, or the path of a trial's only file."""
    text = (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
    if isinstance(trial.source, Files) and len(trial.source.paths) == 1:
        text = text.removeprefix(f"{trial.source.paths[0]}: ")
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


def odd_clocks(has_clock: Sequence[bool]) -> dict[int, str]:
    """The positions of the few trials that lack a clock where the others have one, or the reverse, and why.

    Their speeds cannot be compared with the others'. If they are many, none is named.
    """
    most_have_one = 2 * sum(has_clock) > len(has_clock)
    odd = [position for position, has in enumerate(has_clock) if has != most_have_one]
    reason = (
        "it has no clock, and the other trials have one. Give its rate with --rate, or as rate_hz"
        if most_have_one
        else "it has a clock, and the other trials have none. Give their rate with --rate, or as rate_hz"
    )
    return dict.fromkeys(odd, reason) if len(odd) <= _MOST_ODD_CLOCKS * len(has_clock) else {}
