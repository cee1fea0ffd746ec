"""The mark by which files of simulated recordings are known, wherever they are copied."""

from collections.abc import Iterable

from dorf.datasets.marks import files_of
from dorf.datasets.trial import InMemory, Trial

SIMULATED_TRANSMITTER = "02:64:6f:72:66:00"
"""The MAC address in the files of ``dorf demo``. No maker assigns one that starts with 02; it spells dorf."""


def are_marked_simulated(trials: Iterable[Trial]) -> bool:
    """Whether any of them is known to come from that transmitter. ``read_alike`` finds that out for files."""
    return any(SIMULATED_TRANSMITTER in _transmitters(trial) for trial in trials)


def _transmitters(trial: Trial) -> list[str | None]:
    if files := files_of(trial.source):
        return [*files.transmitters, files.options.get("transmitter")]
    if isinstance(trial.source, InMemory):
        return [capture.info.transmitter for capture in trial.source.recording]
    return []
