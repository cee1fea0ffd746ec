"""Loading trials in the form that a model was trained on."""

from dataclasses import dataclass, replace

from dorf.capture import Capture, Recording
from dorf.datasets import Dataset, Source, Trial
from dorf.datasets.marks import files_of, with_files
from dorf.datasets.trial import Identity, heard_well
from dorf.errors import NotApplicableError
from dorf.recognizer.input_form import InputForm


def conformed(dataset: Dataset, form: InputForm | None, *, cut: bool = False) -> Dataset:
    """The same trials, each of which loads in ``form``. ``None`` stands for a model of dorf 0.1.

    With ``cut`` they keep their length.
    """
    key = repr(form and (form.setups, form.transmitters, cut or form.lengths))
    return dataset.with_trials(
        [replace(trial, source=_Conformed(_tuned(trial.source, form), form, cut, key)) for trial in dataset]
    )


def load_conformed(
    trial: Trial, form: InputForm | None, *, cut: bool = False
) -> tuple[Recording, str | None]:
    """One trial in ``form``, and its ``flaw``."""
    return _admit(_tuned(trial.source, form), form, cut)


@dataclass(frozen=True)
class _Conformed(Source):
    original: Source
    form: InputForm | None
    cut: bool
    key: str

    def load(self) -> Recording:
        return _admit(self.original, self.form, self.cut)[0]

    def identify(self) -> Identity:
        contents, digest = self.original.identify()[:2]
        return Identity.of(contents, digest + self.key)

    def held(self) -> Source:
        return replace(self, original=self.original.held())


def _tuned(source: Source, form: InputForm | None) -> Source:
    """Files are read for the model's transmitter and in the model's layouts, unless the user named others."""
    if form is None:
        return source
    return with_files(
        source,
        lambda files: replace(
            files, transmitters=form.transmitters + files.transmitters, like={**files.like, **form.readings}
        ),
    )


def _admit(source: Source, form: InputForm | None, cut: bool) -> tuple[Recording, str | None]:
    recording = source.load()
    for capture in recording:
        if form is None:
            _check_for_version_1(capture)
        elif not (cut or files_of(source)):  # Files and streams have chosen their transmitter.
            _check_transmitter(capture, form.transmitters)
    return form.admit(recording, cut=cut) if form else (recording, None)


def _check_transmitter(capture: Capture, known: tuple[str, ...]) -> None:
    """``dorf.read`` takes the commonest transmitter. Any other was asked for."""
    heard, own = heard_well(capture.info.transmitters), capture.info.transmitter
    wanted = next((address for address in known if address in heard), None)
    if wanted and own not in known and own == next(iter(heard)):
        raise NotApplicableError(
            f"the recording was read for the transmitter {own}, but its file also holds the model's. "
            f"Give the file's path, or read it with transmitter={wanted!r}"
        )


def _check_for_version_1(capture: Capture) -> None:
    cause = capture.info.corrected or (not capture.info.has_phase and "that release took no amplitudes")
    if cause:
        raise NotApplicableError(f"the model was trained by dorf 0.1.0, and {cause}. Train it again")
