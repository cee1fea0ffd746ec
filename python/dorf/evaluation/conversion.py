"""Bringing a test set to the form of the training set, as a trained model does with its input."""

from dorf.datasets import Dataset, Trial
from dorf.errors import NotApplicableError
from dorf.evaluation.splits import Fold
from dorf.recognizer.conforming import conformed
from dorf.recognizer.input_form import InputForm
from dorf.recognizer.unlabelled import each_trial


def convert_test_trials(dataset: Dataset, fold: Fold) -> tuple[Dataset, list[str]]:
    """``dataset`` with the fold's held-out trials converted, and a note on any that a model would refuse.

    Those stay as they are, so that a method can still be tried on another kind of radio.
    """
    form = InputForm.of(dataset[fold.train])
    converted: dict[int, Trial] = {}
    for held in fold.held_out:
        for positions, cut in ((held.calibration, True), (held.test, False)):
            converted |= dict(
                zip(positions.tolist(), conformed(dataset[positions], form, cut=cut), strict=True)
            )

    trials, refused = list(dataset), []
    outcomes = each_trial(_try_loading, Dataset(converted.values()))
    for position, (trial, error) in zip(converted, outcomes, strict=True):
        if error is None:
            trials[position] = trial
        elif isinstance(error, NotApplicableError):
            refused.append(f"{trial.name}: {error}")
    if not refused:
        return dataset.with_trials(trials), []
    return dataset.with_trials(trials), [
        f"A trained model would refuse {len(refused):,} of the {len(converted):,} test trials, so its "
        f"accuracy is not the one shown. They were scored unconverted. One is {refused[0]}."
    ]


def _try_loading(trial: Trial) -> None:
    trial.load()
