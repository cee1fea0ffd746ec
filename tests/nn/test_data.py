import multiprocessing
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from dorf import Capture, DorfError, fast, simulate
from dorf.nn import FieldDataset, SpectrogramDataset, collate_fields


def capture(**settings):
    return simulate.gesture("circle", **{"frames": 120, "subcarriers": 30} | settings).capture


@pytest.fixture(scope="module")
def data():
    return simulate.dataset(1, ["push-pull", "circle"], 3, frames=120, subcarriers=30)


def test_an_item_is_the_field_and_the_number_of_its_class(data):
    fields = FieldDataset(data, grid=4, preset="paper")
    field, label = fields[0]
    assert len(fields) == 6 and fields.classes[label] == "push-pull"
    np.testing.assert_array_equal(field, fast.extract_dorf(data[0].load()[0], grid=4, preset="paper").field)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_workers_give_the_same_batches_after_the_parent_used_its_threads(data):
    fields = FieldDataset(data, grid=2)
    expected = list(DataLoader(fields, batch_size=2))
    loader = DataLoader(fields, batch_size=2, num_workers=2, multiprocessing_context="fork", timeout=60)
    torch.testing.assert_close(list(loader), expected, rtol=0, atol=0)


def test_trials_of_other_shapes_collate_with_a_mask():
    fields = FieldDataset(
        [capture(), capture(frames=100, rate_hz=50, links=2)], ["a", "b"], grid=2, rate_hz=100
    )
    batch = next(iter(DataLoader(fields, batch_size=2, collate_fn=collate_fields)))
    assert batch.fields.shape == (2, 3, 199, 2, 4) and batch.labels.tolist() == [0, 1]
    assert batch.mask.sum(dim=(1, 2)).tolist() == [3 * 120, 2 * 199]
    assert not batch.fields[~batch.mask].any()
    torch.testing.assert_close(batch.fields[1, :2], fields[1][0])


def test_receivers_are_joined_at_the_first_ones_rate():
    fields = FieldDataset([(capture(), capture(frames=100, rate_hz=50, links=2))], ["a"], grid=2)
    assert fields[0][0].shape == (5, 199, 2, 4)


def test_trials_of_any_radio_stack_in_a_plain_loader():
    amplitudes = Capture.from_array(np.abs(capture(links=1).csi), rate_hz=100)
    trials = [capture(), capture(frames=300, rate_hz=30, links=2), amplitudes], ["a", "b", "a"]
    fields, _ = next(
        iter(
            DataLoader(FieldDataset(*trials, grid=2, frames=60, links=3, projections="change"), batch_size=3)
        )
    )
    assert fields.shape == (3, 3, 60, 2, 4) and torch.equal(fields[1, 2], fields[1, 0])
    images, labels = next(iter(DataLoader(SpectrogramDataset(*trials, columns=40), batch_size=3)))
    assert images.shape == (3, 6, 24, 40) and labels.tolist() == [0, 1, 0]


def test_reversing_time_swaps_the_spectrograms_signed_channels():
    plain = simulate.gesture("push-pull", frames=300).capture
    trials = [plain, replace(plain, csi=plain.csi[..., ::-1].copy())]
    forwards, backwards = (SpectrogramDataset(trials, ["a", "b"])[at][0] for at in (0, 1))
    swapped, unswapped = ((backwards[at].flip(-1) - forwards[0]).abs().mean() for at in (2, 0))
    assert swapped < 0.5 * unswapped


def test_a_transform_replaces_the_field(data):
    assert FieldDataset(data, transform=fast.field_features)[0][0].shape == (2000,)


def test_classes_fix_the_numbering(data):
    assert FieldDataset(data, classes=["shake", "push-pull", "circle"]).targets == [1, 1, 1, 2, 2, 2]
    with pytest.raises(DorfError, match=r"\['circle'\] are not among"):
        FieldDataset(data, classes=["push-pull"])


def test_an_unusable_trial_is_named():
    short = Capture.from_array(capture().csi[..., :5], rate_hz=100)
    with pytest.raises(DorfError, match="trial 1: "):
        FieldDataset([capture(), short], ["a", "b"])[1]


def test_a_trial_without_a_clock_has_no_other_rate():
    with pytest.raises(DorfError, match="no clock"):
        FieldDataset([Capture.from_array(capture().csi)], ["a"], rate_hz=50)[0]
