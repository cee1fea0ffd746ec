"""The spectrogram: its axes, its unit and its sign."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from dorf import Capture, DorfError, fast, simulate


def turning(shift_hz, rate_hz=100, links=3, seconds=4, noise=0.02):
    """A still room and one weak path with this Doppler shift, as a (link, subcarrier, time) array."""
    rng, tones = np.random.default_rng(0), np.r_[-26:0, 1:27][:, None]
    still, path = np.exp(2j * np.pi * rng.random((2, links, 1, 1)))
    turns = shift_hz * np.arange(seconds * rate_hz) / rate_hz - tones / 64
    csi = still + 0.1 * path * np.exp(2j * np.pi * turns)
    return csi + noise * rng.normal(size=(*csi.shape, 2)) @ [1, 1j]


def peak_hz(picture, channel=0):
    return picture.frequencies[picture.power[channel].mean(axis=-1).argmax()]


@pytest.mark.parametrize(("shift_hz", "rate_hz"), [(12, 100), (-12, 100), (-5, 30), (20, 1000)])
def test_a_planted_shift_keeps_its_sign_on_several_antennas(shift_hz, rate_hz):
    picture = fast.spectrogram(turning(shift_hz, rate_hz), rate_hz=rate_hz)
    assert picture.is_signed and len(picture.channels) == 4
    assert picture.power.shape == (4, len(picture.frequencies), len(picture.times))
    assert peak_hz(picture) == pytest.approx(shift_hz, abs=0.8)
    assert abs(peak_hz(picture, 2)) == pytest.approx(abs(shift_hz), abs=0.8)
    assert np.array_equal(picture.power[2:], picture.power[2:, ::-1])


@pytest.mark.parametrize(
    "csi", [turning(-12, links=1), np.abs(turning(-12))], ids=["one antenna", "amplitudes"]
)
def test_other_radios_give_the_size_of_the_shift(csi):
    picture = fast.spectrogram(csi, rate_hz=100)
    assert not picture.is_signed and picture.power.shape == (2, 33, 100)
    assert peak_hz(picture) == pytest.approx(12, abs=0.8)


@pytest.mark.parametrize("snr_db", [15, 40])
@pytest.mark.parametrize("links", [1, 3])
def test_noise_is_the_unit(links, snr_db):
    capture = simulate.still(10, links=links, faults=simulate.Faults(snr_db=snr_db)).capture
    np.testing.assert_allclose(fast.spectrogram(capture).power.mean(axis=(1, 2)), 1, atol=0.35)


def test_the_amplitude_channels_equal_plain_numpy():
    capture = Capture.from_array(np.abs(turning(7, links=2))[:, :48], rate_hz=100, subcarriers=range(48))
    rows = []
    for link in fast.clean(capture).csi.real.astype(float).reshape(2, 16, 3, -1).mean(axis=2):
        jitter = np.diff(link, 2)
        sizes = np.sum(jitter**2, axis=0)
        noises, axes = np.linalg.eigh((jitter * np.minimum(1, np.median(sizes) / sizes)) @ jitter.T)
        rows += list((axes / np.sqrt(noises + 0.3 * noises.mean())).T @ (link - link.mean(1, keepdims=True)))
    components = np.linalg.svd(rows, full_matrices=False).U.T @ rows
    taper = np.cos(np.pi * np.arange(-16, 16) / 33) ** 2
    for found, group in zip(fast.spectrogram(capture).power, (components[:3], components[3:12]), strict=True):
        windows = sliding_window_view(np.pad(group, [(0, 0), (16, 15)], "reflect"), 32, axis=1)[:, ::4]
        power = np.sum(np.abs(np.fft.rfft(windows * taper, 64)) ** 2, axis=0).T / np.sum(taper**2)
        noise = np.median(np.sum(np.diff(group, 2) ** 2, axis=0)) / 6 / (1 - 2 / 9 / len(group)) ** 3
        np.testing.assert_allclose(found, power / noise, rtol=0.03, atol=0.03)


def test_a_channel_without_noise_or_motion_stays_below_the_unit():
    for csi in (np.ones((2, 52, 100)), np.zeros((1, 3, 100))):
        power = fast.spectrogram(csi, subcarriers=np.arange(csi.shape[1])).power
        assert power.min() > 0 and power.max() <= 1


def test_one_grid_serves_every_rate_and_length():
    slow, quick = (
        fast.spectrogram(turning(8, rate, seconds=seconds), rate_hz=rate, top_hz=32, columns=50, signed=False)
        for rate, seconds in ((30, 7), (400, 2))
    )
    assert slow.power.shape == quick.power.shape == (2, 33, 50)
    assert peak_hz(slow) == peak_hz(quick) == 8
    assert (slow.power[:, slow.frequencies > 15] == 1).all()


def test_a_gap_is_blank_and_leaves_the_unit():
    capture = simulate.still(10).capture
    picture = fast.spectrogram(capture.take((capture.times < 2) | (capture.times > 8)))
    assert (picture.power[..., (picture.times > 2) & (picture.times < 8)] == 1).all()
    assert picture.power[..., picture.times < 1.8].mean() == pytest.approx(1, abs=0.3)


def test_without_a_clock_it_counts_in_samples():
    picture = fast.spectrogram(Capture.from_array(turning(12)))
    assert peak_hz(picture) == pytest.approx(0.12, abs=0.008) and picture.times[-1] == pytest.approx(396)


def test_batches_equal_single_calls():
    trials = np.stack([turning(5), turning(-9)])
    captures = [Capture.from_array(trial, rate_hz=100) for trial in trials]
    alone = np.array([fast.spectrogram(capture).power for capture in captures])
    assert np.array_equal(fast.spectrogram(trials[None], rate_hz=100).power, alone[None])
    assert np.array_equal([picture.power for picture in fast.spectrogram(captures)], alone)


def test_a_receiver_that_stops_early_holds_its_last_value():
    np.testing.assert_array_equal(fast.join_receivers([[[1, 2]], [[3, 4, 5]]]), [[1, 2, 2], [3, 4, 5]])


def test_bad_input_is_named():
    capture = simulate.still(1).capture
    for csi, options, cause in [
        (capture, {"window_s": 5}, "too short"),
        (capture, {"link": 3}, "link"),
        (np.abs(capture.csi), {"signed": True}, "needs phase"),
        (capture, {"hop_s": 0}, "hop_s"),
        (capture, {"top_hz": 1e9}, "top_hz"),
        (capture, {"rate_hz": 50}, "a capture has its own"),
        ([capture, "file.csv"], {}, "Capture"),
        ([(capture, replace(capture, times=None))], {}, "clock"),
        (np.ones((52, 100)), {}, "shaped"),
    ]:
        with pytest.raises(DorfError, match=cause):
            fast.spectrogram(csi, **options)


def test_one_link_alone_shows_its_own_motion():
    csi = np.stack([turning(12)[0], turning(-20)[1]])
    peaks = [peak_hz(fast.spectrogram(csi, rate_hz=100, link=link), 2) for link in (0, 1)]
    assert np.abs(peaks) == pytest.approx([12, 20], abs=0.8)
