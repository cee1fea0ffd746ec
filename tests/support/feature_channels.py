"""The default recogniser's front end and its families of channels, in plain NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dorf import fast

TINY = 1e-12
LAGS = np.array([[1], [2], [4], [8], [16]])


def power(series):
    return np.abs(series) ** 2


def changes(series, rate_hz, smoothing_s=0.04):
    return fast.smooth(series, max(smoothing_s * rate_hz, 0.7), order=1)


def quiet(series):
    return np.sort(series)[..., series.shape[-1] // 6, None]


def length(vectors):
    return np.linalg.norm(vectors, axis=1)


def around(series):
    frames = np.arange(series.shape[-1])
    return series.take(frames + LAGS, -1, mode="clip"), series.take(frames - LAGS, -1, mode="clip")


def received_level(capture):
    level = np.log(power(capture.csi).mean(axis=(0, 1))) / 2
    steps = np.diff(level, prepend=level[0])
    usual = np.median(sliding_window_view(np.pad(steps, 2), 5), axis=-1)
    is_step = np.abs(steps - usual) > 3.5 * np.median(np.abs(np.diff(steps)))
    return np.where(is_step, usual, steps).cumsum().clip(-5, 5) * (is_step.mean() <= 0.1)


def whitened(bins):
    series = bins.reshape(-1, bins.shape[-1])
    series, jitter = series - series.mean(axis=-1, keepdims=True), np.diff(series, 2)
    size = power(jitter).sum(axis=0)
    noise = (jitter * np.minimum(1, np.median(size) / size)) @ jitter.conj().T / (6 * len(size))
    values, vectors = np.linalg.eigh(noise)
    return ((vectors / np.sqrt(values + 0.3 * values.mean())) @ vectors.conj().T @ series).reshape(bins.shape)


def principal(bins, rate_hz):
    series = bins.reshape(-1, bins.shape[-1])
    change = changes(series, rate_hz)
    return np.linalg.eigh(change @ change.conj().T)[1][:, :-9:-1].conj().T @ series


def band_powers(series, centres):
    """Shaped (band, time), for signed centres in cycles per frame."""
    frames = series.shape[-1]
    size = min(n * 2**k for n in (4, 5, 6, 7) for k in range(20) if n * 2**k >= 2 * frames)
    before = (size - frames + 1) // 2
    spectrum = np.fft.fft(np.pad(series, [(0, 0), (before, size - frames - before)], "symmetric"))
    ratios = np.where(np.arange(size) == size / 2, 0, np.fft.fftfreq(size)) / centres[:, None]
    gains = np.exp(-0.5 * (np.log(ratios.clip(1e-9)) / 0.4) ** 2)
    gains /= np.sqrt(np.mean(gains**2, axis=1, keepdims=True))
    return power(np.fft.ifft(spectrum * gains[:, None])[..., before : before + frames]).sum(axis=1)


class FeatureChannels:
    """Of one capture whose links each have an antenna of their own."""

    def __init__(self, capture, restore_level=False):
        self.rate_hz = rate_hz = min(100, fast.frame_rate(capture))
        cleaned, is_coupled = fast.clean(capture, rate_hz=rate_hz), len(capture.info.subcarriers) == 30
        csi = cleaned.csi / np.sqrt(power(cleaned.csi).mean())
        if restore_level:
            level = fast.resample(received_level(capture), capture.times, rate_hz=rate_hz)
            csi = csi * np.exp(level - level.mean())

        profile, lag = fast.delay_profile(csi, subcarriers=capture.info.subcarriers), round(0.08 * rate_hz)
        moved = power(profile[..., lag:] - profile[..., :-lag]).sum(axis=-1)
        bins = np.take_along_axis(profile, np.argsort(-moved)[:, :8, None], axis=1).astype(complex)
        white, still = whitened(bins), bins.mean(axis=-1, keepdims=True)
        across = bins - still @ (still.conj().swapaxes(1, 2) @ bins) / power(still).sum(1, keepdims=True)
        self.components = principal(white, rate_hz)
        self.signed = self.components if is_coupled else principal(whitened(across), rate_hz)
        self.share = power(changes(bins, rate_hz)).sum() / len(csi) / power(changes(white, rate_hz)).sum()

        steps = changes(white, rate_hz, 0)
        steps = np.concatenate([steps.real, steps.imag], axis=1)
        weights = power(steps).mean(axis=-1)
        steps *= np.sqrt(weights.mean(axis=1, keepdims=True) / weights)[..., None]
        self.velocity = fast.fit_motion(steps.swapaxes(1, 2), weights=weights).velocity.swapaxes(1, 2)

        self.bands_hz = np.minimum([0.7, 1.4, 2.8, 5.6, 11, 22], 0.45 * rate_hz)[:, None]
        energy = fast.smooth(self.slow(power(changes(self.components, rate_hz)).sum(axis=0)), 3)
        self.activity = np.maximum(energy - 2 * quiet(energy), 1e-4 * energy) ** 0.75
        self.activity /= self.activity.sum()

        tones, still = csi.shape[1], csi.mean(axis=-1, keepdims=True)
        members = np.abs(np.arange(tones) + 0.5 - (np.arange(6)[:, None] + 0.5) * tones / 6) <= tones / 12
        parts = np.stack([np.abs(csi), (csi * still.conj() / np.abs(still)).imag], axis=1)
        self.parts = self.slow(members / members.sum(axis=1, keepdims=True) @ parts)
        self.parts -= self.mean(self.parts)

    def windows(self):
        progress = np.cumsum(self.activity) - self.activity / 2
        phases = np.exp(-2 * (3 * progress - np.arange(3)[:, None] - 0.5) ** 2) * self.activity
        rows = np.vstack([phases, fast.smooth(self.activity / (self.activity + self.activity.max() / 20), 5)])
        return rows / rows.sum(axis=1, keepdims=True)

    def field(self):
        velocity = fast.smooth(self.slow(self.velocity), 0.7)
        scale = self.size(length(velocity))[:, None]
        velocity, fine = velocity / scale, self.velocity / np.sqrt(scale / scale.max())
        unblur = np.exp(0.49 * (2 * np.pi * self.bands_hz / self.rate_hz) ** 2)
        spectrum = self.bands(np.concatenate(fine)).sum(axis=0) * unblur / self.bands_hz**0.25
        heading = velocity / np.sqrt(length(velocity) ** 2 + 0.1)[:, None]
        turning = np.multiply(*around(heading)).sum(axis=1).mean(axis=0)
        place = np.cumsum(velocity, axis=-1)
        place -= self.mean(place)
        place /= self.size(length(place))[:, None]
        chords = length(np.subtract(*around(place))).mean(axis=0)
        reaches = np.array([length(place - end).mean(axis=0) for end in (place[..., :1], place[..., -1:], 0)])
        shape = [3 * turning, 2 * (chords / self.size(chords) - 0.9), 2 * (reaches - 1.1)]
        return np.vstack([self.levels(spectrum), *shape])

    def doppler(self):
        change = self.slow(power(changes(self.signed, self.rate_hz)))
        bands = self.bands(self.signed / (self.mean(change) + TINY) ** 0.25) * self.bands_hz**1.75
        return np.vstack([self.levels(bands.sum(axis=0)), 2 * self.signs(bands, 0.2)])

    def energy(self):
        total = self.above_noise().sum(axis=0)
        sizes = 2 * (np.sqrt(total / self.mean(total).mean()) - 0.8)
        return np.vstack([sizes, 3 * self.signs(self.above_noise(), 0.5)])

    def strength(self):
        return np.log(self.above_noise().sum(axis=0) * self.share / self.rate_hz + 1e-5) / 2 + 3.7

    def ripples(self):
        parts = self.parts / self.size(np.sqrt(np.mean(self.parts**2, axis=2)))[:, :, None]
        return parts.reshape(len(parts), -1, parts.shape[-1])

    def amplitude(self):
        ripples = self.parts[:, 0]
        steps = np.mean(np.diff(ripples, prepend=ripples[..., :1]) ** 2, axis=1)
        noise = np.minimum(quiet(fast.smooth(steps, 8)), 1e-3)
        moving = np.maximum(1 - 2 * noise / self.size(np.sqrt(np.mean(ripples**2, axis=1))) ** 2, 0)
        return 12 * ripples * np.sqrt(moving)[:, None]

    def bearing(self):
        steps = changes(self.parts[:, 0] + 1j * self.parts[:, 1], 25)
        powers, links = fast.smooth(power(steps).sum(axis=1), 2), np.arange(len(steps))
        shares = np.log(powers / self.mean(powers) + 0.1)
        rows, powers = [2 * (shares - shares.mean(axis=0))], powers + 0.1 * self.mean(powers)
        for step in range(3):
            others = (links + 1 + step % max(len(links) - 1, 1)) % len(links)
            cross = steps * steps[others].conj()
            cross = fast.smooth((cross * np.exp(-1j * np.angle(self.mean(cross)))).sum(axis=1), 2)
            cross /= np.sqrt(powers * powers[others])
            rows += [4 * cross.imag, 2 * (cross.real - 0.4)]
        return np.stack(rows, axis=1)

    def tones(self):
        steps, (first, second) = changes(self.parts[:, 0], 25), np.triu_indices(6)
        powers = fast.smooth(power(steps).mean(axis=1, keepdims=True), 3)
        return 2 * fast.smooth(steps[:, first] * steps[:, second], 3) / (powers + 0.3 * self.mean(powers))

    def above_noise(self):
        bands = self.bands(self.components)
        noise = np.minimum(quiet(bands), 4 * quiet(bands).min())
        return np.maximum(bands - 1.5 * noise, 0) * self.bands_hz**1.5

    def bands(self, series):
        centres = np.r_[self.bands_hz[:, 0], -self.bands_hz[:, 0]] / self.rate_hz
        return self.slow(band_powers(series, centres)).reshape(2, 6, -1)

    def levels(self, bands):
        return np.log(bands / self.mean(bands).mean() + 0.02) + 1

    def signs(self, bands, damping):
        total = bands.sum(axis=0)
        return (bands[0] - bands[1]) / (total + damping * self.mean(total) + TINY)

    def slow(self, series):
        return fast.resample(series, np.arange(series.shape[-1]) / self.rate_hz, rate_hz=25)

    def mean(self, series):
        return (series @ self.activity)[..., None]

    def size(self, series):
        return np.sqrt(self.mean(series**2)) + 1e-9


def ppv(channels, windows, taps, dilations, biases, picks):
    """Shaped (kernel, window), for channels shaped (channel, time) or (antenna, channel, time)."""
    channels, frames = channels.reshape(-1, *channels.shape[-2:]), channels.shape[-1]
    chosen = channels[picks[..., 1] % len(channels), picks[..., 0] % channels.shape[1]]
    reads = np.arange(frames) + dilations.astype(int)[:, None, None, None] * np.arange(-3, 4)[:, None]
    values = np.take_along_axis(chosen[:, :, None], reads.clip(0, frames - 1), axis=-1)
    return (np.einsum("kej,kejt->kt", taps, values) + biases[:, None] > 0) @ windows.T
