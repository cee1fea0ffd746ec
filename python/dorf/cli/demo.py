"""``dorf demo``: the main job on simulated recordings."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dorf
from dorf._util.file_kinds import RECORDING
from dorf._util.files import guarded_write
from dorf._util.progress import progress_bar
from dorf.cli.evaluate import print_report
from dorf.cli.options import Json, Seed
from dorf.datasets.simulated import SIMULATED_TRANSMITTER
from dorf.errors import DorfError

if TYPE_CHECKING:
    from dorf.datasets import Dataset

Save = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", help="Also keep the recordings and a stream, to try the other commands on."
    ),
]
People = Annotated[int, typer.Option(min=2, max=1000)]
Trials = Annotated[int, typer.Option(min=2, max=1000, help="Of each gesture, by each person.")]

_README = f"""These recordings are simulated. dorf demo made them, and no radio or person took part.
Each file names the transmitter {SIMULATED_TRANSMITTER}, by which dorf knows that it is simulated.
"""


def command(
    save: Save = None, people: People = 6, trials: Trials = 20, as_json: Json = False, seed: Seed = 0
) -> None:
    """Evaluate the default method on simulated people. No files are needed."""
    if save is not None and save.exists() and (not save.is_dir() or any(save.iterdir())):
        raise DorfError(f"--save needs a new or empty folder, and {save} is neither")
    dataset = dorf.simulate.dataset(people, 4, trials, seed=seed)
    _note(
        f"The data is simulated: {people} people x 4 gestures x {trials} trials, each of 3 links x "
        "52 subcarriers x 500 frames."
    )
    if save is not None:
        _save(dataset, save, stranger=people, seed=seed)
    print_report(dorf.evaluate(dataset, seed=seed, progress=True), as_json=as_json)
    if save is not None:
        _suggest(save)


def _save(dataset: "Dataset", folder: Path, *, stranger: int, seed: int) -> None:
    with progress_bar("Saving", len(dataset)) as advance:
        for trial in dataset:
            _write(folder / "recordings" / f"{trial.name}.pcap", _pcap(trial.load()[0]))
            advance(1)
    gestures = dorf.simulate.GESTURES[:4] * 2
    _write(folder / "stream.pcap", _pcap(dorf.simulate.stream(gestures, person=stranger, seed=seed).capture))
    _write(folder / "README.txt", _README.encode())


def _pcap(capture: dorf.Capture) -> bytes:
    return dorf.simulate.encode.nexmon_pcap(capture, transmitter=SIMULATED_TRANSMITTER)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with guarded_write(path, RECORDING) as file:
        file.write(content)


def _suggest(folder: Path) -> None:
    def path(name: str) -> str:
        return f'"{folder / name}"' if os.name == "nt" else shlex.quote(str(folder / name))

    _note(
        f"\nThe stream holds a new person's {', '.join(dorf.simulate.GESTURES[:4])}, twice over. Try:\n"
        f"  dorf show {path('recordings/person1/circle/1.pcap')} -o circle.png\n"
        f"  dorf evaluate {path('recordings')}\n"
        f"  dorf train {path('recordings')} -o model.dorf\n"
        f"  dorf live model.dorf --source {path('stream.pcap')}"
    )


def _note(text: str) -> None:
    print(text, file=sys.stderr)
