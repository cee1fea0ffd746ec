"""Recordings as PyTorch data sets: spectrograms and fields."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dorf import fast
from dorf._util.checks import check_int
from dorf.capture import Recording
from dorf.datasets import as_dataset
from dorf.datasets.failures import named_error
from dorf.errors import DorfError

_PICTURE = {"columns": 64, "bins": 24, "top_hz": 25.0, "window_s": 0.5}
_NEPERS = 3.0
"""Log power is divided by this, which brings a motion to about 1."""


def spectrogram_image(recording: Recording, **options: Any) -> NDArray[np.float32]:
    """Log power above the noise, shaped (6, bins, columns) for any radio, rate and length.

    The channels are the strongest and the weaker components of the paths that shorten, of those that
    lengthen, and of the amplitudes. Where the radio cannot tell the sign, the last two fill all six.
    """
    picture = fast.spectrogram([tuple(recording)], **_PICTURE | options)[0]
    above = picture.power[:, picture.frequencies > 0]
    below = picture.power[:2, picture.frequencies < 0][:, ::-1] if picture.is_signed else above
    power = np.concatenate([above[:2], below, above[-2:]])
    return np.asarray(np.log(power + 1) / _NEPERS, np.float32)


class _Trials(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """An array made from each trial when it is asked for, so the work runs in a ``DataLoader``'s workers."""

    def __init__(self, data: Any, labels: Any, classes: Sequence[str] | None) -> None:
        self.data = as_dataset(data, labels)
        names = self.data.labels.tolist()
        self.classes = sorted(set(names)) if classes is None else [str(name) for name in classes]
        numbers = {name: number for number, name in enumerate(self.classes)}
        if unknown := set(names) - set(numbers):
            raise DorfError(f"the labels {sorted(unknown)} are not among classes={self.classes}")
        self.targets = [numbers[name] for name in names]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        if torch.utils.data.get_worker_info() is not None and fast.threads() > 1:
            fast.set_threads(1)  # the workers already fill the cores
        trial = self.data[int(index)]
        try:
            return torch.as_tensor(self._array(trial.load())), self.targets[index]
        except DorfError as error:
            raise named_error(trial, error) from None

    def _array(self, recording: Recording) -> NDArray[Any]:
        raise NotImplementedError


class SpectrogramDataset(_Trials):
    """Each trial's log spectrogram, shaped (6, 24, 64) whatever the radio, with the number of its class.

    ``data``, ``labels`` and ``classes`` are as for ``FieldDataset``. Other keywords go to
    ``dorf.fast.spectrogram``, such as ``bins`` and ``columns`` for another size.

    >>> images = SpectrogramDataset(dorf.simulate.dataset(2, 2, 2))
    >>> batch, labels = next(iter(torch.utils.data.DataLoader(images, batch_size=4)))
    """

    def __init__(
        self, data: Any, labels: Any = None, *, classes: Sequence[str] | None = None, **options: Any
    ) -> None:
        super().__init__(data, labels, classes)
        self._options = options

    def _array(self, recording: Recording) -> NDArray[Any]:
        return spectrogram_image(recording, **self._options)


class FieldDataset(_Trials):
    """Each trial's field, shaped (link, time, M, 2M), with the number of its class.

    ``data`` is a ``dorf.Dataset`` or anything that can become one, such as captures with ``labels``.
    ``classes`` fixes the numbering, as a test set must follow its training set's.

    ``rate_hz`` brings all trials to one rate. ``frames`` stretches each to that many, and ``links`` cuts or
    repeats the links of all its receivers to that many. ``transform`` makes something other than the field
    from the (link, time, 3) velocity, such as ``dorf.fast.field_features``. Other keywords go to
    ``dorf.fast.extract_dorf``.
    """

    def __init__(
        self,
        data: Any,
        labels: Any = None,
        *,
        classes: Sequence[str] | None = None,
        grid: int = 8,
        rate_hz: float | None = None,
        frames: int | None = None,
        links: int | None = None,
        transform: Callable[[NDArray[np.float32]], NDArray[Any]] | None = None,
        **extraction: Any,
    ) -> None:
        super().__init__(data, labels, classes)
        self._frames = None if frames is None else check_int(frames, "frames", 1, 10**6)
        self._links = None if links is None else check_int(links, "links", 1, 1000)
        self._grid, self._rate_hz, self._transform, self._extraction = grid, rate_hz, transform, extraction

    def _array(self, recording: Recording) -> NDArray[Any]:
        axes = self._joined([fast.extract_dorf(capture, **self._extraction) for capture in recording])
        if self._links:
            axes = axes[np.arange(self._links) % len(axes)]
        if self._frames:
            image = torch.from_numpy(axes)[None]
            stretched = functional.interpolate(image, (3, self._frames), mode="bilinear", antialias=True)
            axes = stretched[0].numpy()
        velocity = axes.swapaxes(1, 2)
        return (
            self._transform(velocity) if self._transform else fast.project_sphere(velocity, grid=self._grid)
        )

    def _joined(self, motions: list[fast.Motion]) -> NDArray[np.float32]:
        """The velocities at one rate, shaped (link, 3, time)."""
        rate_hz = self._rate_hz or motions[0].rate_hz
        parts = [motion.velocity.swapaxes(1, 2) for motion in motions]
        for receiver, motion in enumerate(motions):
            if motion.rate_hz is None and rate_hz is not None:
                raise DorfError(f"it has no clock, so it cannot be brought to {rate_hz:g} Hz")
            if motion.rate_hz != rate_hz and rate_hz is not None:
                parts[receiver] = fast.resample(parts[receiver], motion.times, rate_hz=rate_hz)
        return fast.join_receivers(parts)


class FieldBatch(NamedTuple):
    """Fields of differing shapes, filled out with zeros, which read as stillness."""

    fields: Tensor
    """Shaped (batch, link, time, ...)."""
    labels: Tensor
    mask: Tensor
    """Shaped (batch, link, time): true where a field has data."""


def collate_fields(items: Sequence[tuple[Tensor, int]]) -> FieldBatch:
    """A ``DataLoader``'s ``collate_fn`` for trials that differ in length or in their number of links."""
    fields, labels = zip(*items, strict=True)
    links, frames = (max(field.shape[axis] for field in fields) for axis in (0, 1))
    batch = fields[0].new_zeros((len(fields), links, frames, *fields[0].shape[2:]))
    mask = torch.zeros(batch.shape[:3], dtype=torch.bool)
    for index, field in enumerate(fields):
        where = (index, slice(field.shape[0]), slice(field.shape[1]))
        batch[where], mask[where] = field, True
    return FieldBatch(batch, torch.tensor(labels), mask)
