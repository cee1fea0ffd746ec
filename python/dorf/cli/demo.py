"""``dorf demo``: a comparison of methods on simulated recordings."""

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

_METHODS = {
    "dorf": "this package's default method",
    "dorf-paper:classifier=ridge": "the DoRF paper's features, with a classifier that needs no PyTorch",
    "cmap": "a baseline from that paper, which sees only amplitudes",
}
_NEXT = "Try these next. If you ran this with uv run, put that in front of each."
_README = f"""These recordings are simulated. dorf demo made them, and no radio or person took part.
Each file names the transmitter {SIMULATED_TRANSMITTER}, by which dorf knows that it is simulated.
"""


def command(
    save: Save = None, people: People = 6, trials: Trials = 10, as_json: Json = False, seed: Seed = 0
) -> None:
    """Compare the default method with the paper's on simulated people. No files are needed."""
    if save is not None and save.exists() and (not save.is_dir() or any(save.iterdir())):
        raise DorfError(f"--save needs a new or empty folder, and {save} is neither")
    dataset = dorf.simulate.dataset(people, 4, trials, seed=seed)
    _note(
        f"The data is simulated: {people} people x 4 gestures x {trials} trials, each of 3 links x "
        "52 subcarriers x 500 frames.\nThree methods are tested on people that they were not trained on:"
    )
    for method, description in _METHODS.items():
        _note(f"- {method} is {description}.")
    if save is not None:
        _save(dataset, save, stranger=people, seed=seed)
    print_report(dorf.evaluate(dataset, list(_METHODS), seed=seed, progress=True), as_json=as_json)
    _note(_first_steps() if save is None else _steps_with(save))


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


def _first_steps() -> str:
    return (
        f"\n{_NEXT}\n"
        "  dorf demo --save sim    # keeps the recordings, to plot, train and run live on\n"
        "  dorf info FILE          # tells whether a capture of your own is fit for sensing\n"
        "  dorf evaluate FOLDER    # measures accuracy on your own recordings, in FOLDER/PERSON/GESTURE/"
    )


def _steps_with(folder: Path) -> str:
    def path(name: str) -> str:
        return f'"{folder / name}"' if os.name == "nt" else shlex.quote(str(folder / name))

    return (
        f"\nThe stream holds a new person's {', '.join(dorf.simulate.GESTURES[:4])}, twice over.\n"
        f"{_NEXT}\n"
        f"  dorf show {path('recordings/person1/circle/1.pcap')} -o circle.png\n"
        f"  dorf evaluate {path('recordings')}\n"
        f"  dorf train {path('recordings')} -o model.dorf\n"
        f"  dorf live model.dorf --source {path('stream.pcap')}"
    )


def _note(text: str) -> None:
    print(text, file=sys.stderr)
