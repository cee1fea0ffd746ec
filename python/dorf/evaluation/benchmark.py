"""Running several methods on one data set: their extraction, folds, controls and seeds."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from dorf._util.types import Indices
from dorf.datasets import Dataset
from dorf.errors import DorfError
from dorf.evaluation.controls import static_only, static_swapped
from dorf.evaluation.events import check_clocks, score_streams
from dorf.evaluation.folds import REAL, Answers, Outcome, Stage, adapts, calibrates, cross_validate
from dorf.evaluation.results import ONLY, SWAPPED, Result
from dorf.evaluation.scoring import control_notes, result_of
from dorf.evaluation.screening import inapplicable_methods
from dorf.evaluation.splits import Split
from dorf.evaluation.survey import Survey, SurveyExtractor
from dorf.features import Features, extract_features, extract_together, is_cached, open_store
from dorf.methods import Extractor, Method
from dorf.methods.choice import Choice, choose
from dorf.recognizer.detection.fitting import infos_by_name
from dorf.recognizer.detection.training import learns_streams

_MOST_NOTES = 5
"""Of one method, whose folds may each say something else."""
_NO_MEMORY = "there is not enough memory for it"


class Benchmark:
    """A method that cannot take a step drops out with its reason, and the others go on."""

    def __init__(
        self,
        choices: Choice | Iterable[Choice],
        seeds: tuple[int, ...],
        *,
        adapt: bool,
        stream: bool,
        progress: bool,
    ) -> None:
        self.methods, self.not_run = choose(choices, seeds[0])
        self.notes: list[str] = []
        self._seeds, self._adapt, self._progress = seeds, adapt, progress
        self._stream = stream
        self._store = open_store()
        self._least_training = 0
        self._drop({})
        if adapt and not any(map(adapts, self.methods.values())):
            raise DorfError(f"{', '.join(self.methods)} cannot adapt without labels")
        for name, method in self.methods.items():
            if len(seeds) > 1 and method.seed not in (0, seeds[0]):
                raise DorfError(f"{name} has a seed of its own, so it cannot run with several")
            if progress and not is_cached(method):
                print(f"{name} sets no cache_version, so its run cannot resume.", file=sys.stderr)

    def extract(self, dataset: Dataset, split: Split) -> tuple[Survey, dict[str, Features]]:
        """The survey of ``dataset``, and each method's features with the first seed."""
        self._least_training = min(len(fold.train) for fold in split.folds)
        extractors = [self._extractor(name, self._seeds[0]) for name in self.methods]
        surveyed, *others = self._together([SurveyExtractor(), *extractors], dataset)
        if surveyed is None:
            raise DorfError(_NO_MEMORY)
        survey = Survey(surveyed.checked())
        surveyed.odd_clocks()  # This raises for a mix of clocks, before any method can be blamed for it.
        features, reasons = {}, {}
        for name, each in zip(self.methods, others, strict=True):
            if each is None:
                reasons[name] = _NO_MEMORY
                continue
            try:
                features[name] = each.checked()
            except DorfError as error:
                reasons[name] = str(error)
        self._drop(reasons)
        self._drop(inapplicable_methods(features))
        return survey, {name: features[name] for name in self.methods}

    def score(self, dataset: Dataset, split: Split, features: dict[str, Features]) -> dict[str, Result]:
        """Each method's result. ``features`` are those of ``extract``, of the trials in ``dataset``."""
        if self._stream:  # Before any fold is fitted, and with no method to blame.
            check_clocks(next(iter(features.values())).infos)
        results, reasons = {}, {}
        for name in self.methods:
            try:
                results[name] = self._result(name, dataset, split, features[name])
            except DorfError as error:
                reasons[name] = str(error)
            except MemoryError:
                reasons[name] = _NO_MEMORY
        self._drop(reasons)
        self._store.prune()
        return results

    def _together(self, extractors: list[Extractor], dataset: Dataset) -> Sequence[Features | None]:
        """``None`` stands for an extractor that runs out of memory even alone."""
        try:
            return extract_together(extractors, dataset, progress=self._progress, prune=False)
        except MemoryError:
            if len(extractors) == 1:
                return [None]
        return [self._together([each], dataset)[0] for each in extractors]

    def _result(self, name: str, dataset: Dataset, split: Split, first: Features) -> Result:
        method, runs, said = self.methods[name], {}, []
        for seed in self._seeds:
            features = first
            if seed != self._seeds[0]:
                features = self._features(self._extractor(name, seed), dataset, name, seed, "features")
                if errors := features.errors:
                    position, error = next(iter(errors.items()))
                    raise DorfError(f"with seed {seed}, it cannot use {dataset[position].name}: {error}")
            runs[seed], notes, refusals = self._run(name, seed, dataset, split, features)
            said += notes
        result = result_of(method, dataset, split, runs, self._adapt)
        self.notes += [f"{name}: {note}" for note in list(dict.fromkeys(said))[:_MOST_NOTES]]
        self.notes += [note for note in _refusal_note(dataset, split, refusals) if note not in self.notes]
        if split.calibrate and not calibrates(method):
            self.notes.append(f"{name} has no calibration step, so it was trained again with those trials.")
        if self._adapt and not adapts(method):
            self.notes.append(f"{name} cannot adapt without labels, so it was scored as it is.")
        self.notes += control_notes(name, result)
        if self._stream:
            title = f"{name}: streams" if self._progress else ""
            scored, notes = score_streams(
                self._seeded(name, self._seeds[0]), dataset, infos_by_name(first), split, title=title
            )
            result = replace(result, stream=scored)
            self.notes += [note for note in notes if note not in self.notes]
            if not learns_streams(method):
                self.notes.append(f"{name} does not learn from streams, so only a pause parts its events.")
        if self._progress and len(self.methods) > 1:  # The table may be an hour away.
            print(f"{name}: {result.mean:.1%}", file=sys.stderr)
        return result

    def _run(self, name: str, seed: int, dataset: Dataset, split: Split, features: Features) -> Outcome:
        """The folds with one seed, and the controls that calibrating or adapting calls for."""
        method = self._seeded(name, seed)
        halves = split.halves(seed) if self._adapt and adapts(method) else None
        tests, failures = {REAL: features}, []
        if split.calibrate or halves is not None:
            swapped = static_swapped(dataset, split, seed)
            try:
                tests[SWAPPED] = self._features(method.without_augmentation(), swapped, name, seed, "control")
            except DorfError as error:
                failures.append(f"it could not run with the static channel swapped: {error}")
        outcome = self._folds(method, split, tests, halves, self._title(name, seed, "folds"))
        only: dict[Stage, Answers] = {}
        if split.calibrate:
            try:
                emptied = static_only(dataset, seed)
                still = self._features(self._extractor(name, seed), emptied, name, seed, "static control")
                title = self._title(name, seed, "static folds")
                found = self._folds(method, split, {REAL: still}, halves, title).answers
                only = {stage._replace(recordings=ONLY): answers for stage, answers in found.items()}
            except DorfError as error:
                failures.append(f"it could not run on the static channel alone: {error}")
        return Outcome(outcome.answers | only, outcome.notes + failures, outcome.refusals)

    def _seeded(self, name: str, seed: int) -> Method:
        return self.methods[name] if len(self._seeds) == 1 else replace(self.methods[name], seed=seed)

    def _extractor(self, name: str, seed: int) -> Method:
        """The method, less the augmented copies if no fold would train on them."""
        return self._seeded(name, seed).for_training(self._least_training)

    def _title(self, name: str, seed: int, task: str) -> str:
        return f"{name}: {task}" if len(self._seeds) == 1 else f"{name}, seed {seed}: {task}"

    def _features(self, extractor: Extractor, dataset: Dataset, name: str, seed: int, task: str) -> Features:
        title = self._progress and self._title(name, seed, task)
        return extract_features(extractor, dataset, progress=title, prune=False)

    def _folds(
        self, method: Method, split: Split, tests: dict[str, Features], halves: Indices | None, title: str
    ) -> Outcome:
        return cross_validate(
            method, split, tests, halves=halves, store=self._store, description=title, progress=self._progress
        )

    def _drop(self, reasons: dict[str, str]) -> None:
        self.not_run |= reasons
        self.methods = {name: method for name, method in self.methods.items() if name not in reasons}
        if not self.methods:
            whom = {reason: name for name, reason in self.not_run.items()}
            same = len(whom) == 1 and len(self.not_run) > 1
            raise DorfError("; ".join(why if same else f"{name}: {why}" for why, name in whom.items()))


def _refusal_note(dataset: Dataset, split: Split, refusals: list[str]) -> list[str]:
    """Refused trials are scored all the same, so that a method can be tried on another kind of radio."""
    refused = [f"{trial.name}: {why}" for trial, why in zip(dataset, refusals, strict=True) if why]
    if not refused:
        return []
    return [
        f"A trained model would refuse {len(refused):,} of the {len(split.tested):,} test trials, so its "
        f"accuracy is not the one shown. They were scored unconverted. One is {refused[0]}."
    ]
