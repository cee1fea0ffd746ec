import torch

from dorf.nn.augment import vary_amplitudes, vary_spectrograms
from dorf.nn.device import seeded


def test_a_spectrogram_is_stretched_away_from_zero_hertz():
    images = torch.zeros(200, 2, 24, 64)
    images[:, 0, 0], images[:, 1, 15] = 1, 1
    with seeded(0):
        rows = vary_spectrograms(images).mean(dim=-1).argmax(dim=-1)
    assert rows[:, 0].max() == 0
    assert 12 <= rows[:, 1].min() <= 13 and 17 <= rows[:, 1].max() <= 19


def test_amplitudes_mostly_keep_their_sign_and_a_lone_link_is_never_lost():
    with seeded(0):
        alone, several = (vary_amplitudes(torch.ones(400, links, 4, 32))[..., 0, 0] for links in (1, 3))
    assert alone.abs().min() > 0.8 and 0.1 < (alone < 0).float().mean() < 0.3
    assert 0.2 < (several == 0).float().mean() < 0.4
