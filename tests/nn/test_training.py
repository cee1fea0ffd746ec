from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from threading import Barrier

import numpy as np
import pytest
import torch
from torch import nn

from dorf import DorfError
from dorf.nn import Recipe, restore, train, validation_trials

LABELS = np.arange(60) % 3
INPUTS = (np.random.default_rng(0).normal(size=(60, 20)) + np.eye(20)[LABELS]).astype(np.float32)


def small():
    return nn.Sequential(nn.Linear(20, 32), nn.ReLU(), nn.Dropout(0.3), nn.Linear(32, 3))


def noisy(batch):
    return batch + 0.1 * torch.randn_like(batch)


def answers(*arguments, **options):
    return train(small, INPUTS, LABELS, *arguments, **options).predict_proba(INPUTS)


@pytest.mark.parametrize("at_once", [None, 7])
@pytest.mark.parametrize("schedule", ["constant", "one-cycle", lambda epoch: 0.5**epoch])
def test_training_gives_what_a_plain_loop_gives(schedule, at_once):
    plain = nn.Linear(20, 3)
    recipe = Recipe(epochs=8, batch=60, rate=0.05, schedule=schedule, at_once=at_once)
    ours = train(lambda: deepcopy(plain), list(INPUTS), LABELS, recipe)
    optimiser = torch.optim.AdamW(plain.parameters(), 0.05)
    if schedule == "one-cycle":
        rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.05, total_steps=8)
    else:
        rates = torch.optim.lr_scheduler.ExponentialLR(optimiser, 1 if schedule == "constant" else 0.5)
    for _ in range(8):
        optimiser.zero_grad()
        nn.CrossEntropyLoss(label_smoothing=0.1)(plain(torch.tensor(INPUTS)), torch.tensor(LABELS)).backward()
        optimiser.step()
        rates.step()
    np.testing.assert_allclose(ours.state()["weight"], plain.weight.detach(), atol=1e-4)


def test_steps_are_full_batches_and_validation_trials_never_train():
    batches = []

    def watch(batch):
        batches.append(batch[:, 0].cpu())
        return batch

    answers(Recipe(steps=7, batch=16, augment=watch), validation=np.arange(10))
    assert [len(batch) for batch in batches] == [16] * 7
    assert set(torch.cat(batches).tolist()) == set(INPUTS[10:, 0].tolist())


def test_training_stops_when_patience_runs_out_and_keeps_the_best_weights():
    aside = validation_trials(LABELS)
    stopped = train(small, INPUTS, LABELS, Recipe(rate=0.01, patience=5), validation=aside)
    best = int(np.argmin(stopped.losses))
    assert len(stopped.losses) == best + 6 < 100
    at_best = answers(Recipe(rate=0.01, epochs=best + 1), validation=aside)
    np.testing.assert_array_equal(stopped.predict_proba(INPUTS), at_best)


def test_the_seed_decides_the_result_also_in_threads_and_the_global_generator_is_left_alone():
    def run(seed):
        return answers(Recipe(steps=40, augment=noisy), seed=seed)

    before, alone = torch.get_rng_state(), [run(0), run(1)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(run, [0, 1, 0, 1])), alone * 2)
    assert not np.allclose(*alone) and torch.equal(torch.get_rng_state(), before)


def test_each_training_takes_one_thread_and_gives_the_others_back():
    counts, both_in = [], Barrier(2, timeout=60)

    def watch(batch):
        counts.append(torch.get_num_threads())
        return batch

    class Waiting(list):
        def __getitem__(self, trial):
            both_in.wait()
            return super().__getitem__(trial)

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with ThreadPoolExecutor(2) as pool:
            list(
                pool.map(
                    lambda _: train(small, Waiting(INPUTS), LABELS, Recipe(steps=1, augment=watch)), "ab"
                )
            )
        with ThreadPoolExecutor(1) as pool:
            counts.append(pool.submit(torch.get_num_threads).result())
    finally:
        torch.set_num_threads(before)
    assert counts == [1, 1, 3]


def test_a_restored_network_answers_the_same():
    trained = train(small, INPUTS, LABELS, Recipe(steps=3))
    np.testing.assert_array_equal(
        restore(small, trained.state()).predict_proba(INPUTS), answers(Recipe(steps=3))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((small, INPUTS[1:], LABELS), "59 inputs, but 60 labels"),
        ((small, INPUTS, LABELS.astype(str)), "class numbers"),
        ((small, INPUTS * np.nan, LABELS), "not finite"),
        ((lambda: nn.Linear(20, 2), INPUTS, LABELS), r"\(32, 3\), got \(32, 2\)"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(DorfError, match=message):
        train(*arguments, Recipe(steps=2))


def test_validation_takes_a_fifth_of_each_class_but_never_its_only_trial():
    labels = np.repeat([0, 1, 2], [20, 10, 1])
    assert np.bincount(labels[validation_trials(labels, np.arange(31) % 4)]).tolist() == [4, 2]


def test_validation_takes_whole_people_once_there_are_five():
    people = np.arange(60) // 6
    assert sorted(np.bincount(people[validation_trials(LABELS, people)], minlength=10)) == [0] * 8 + [6, 6]
