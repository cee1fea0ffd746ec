"""How the time of extraction grows along each axis, how it scales over threads, and its working memory."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise, product
from multiprocessing import get_context
from typing import Any

import numpy as np
import psutil

from dorf import fast, simulate
from harness import best_times, milliseconds, peak_bytes, print_table

BASE: dict[str, Any] = {
    "links": 3,
    "tones": 52,
    "rate_hz": 100,
    "seconds": 5,
    "grid": 8,
    "window": 32,
    "batch": 1,
}
AXES = {
    "links": (1, 4, 16),
    "tones": (30, 242, 2000),
    "rate_hz": (20, 200, 2000),
    "seconds": (1, 10, 100, 3600),
    "grid": (2, 8, 32),
    "window": (8, 64, 512),
    "batch": (1, 10, 100, 10_000),
}
RUNS = [(preset, threads) for preset in ("default", "paper") for threads in (1, 2)]


def moving(links: int, tones: int, rate_hz: float, seconds: float) -> Any:
    """A capture that moves throughout, which is the most work. A long one repeats its first 10 s."""
    planted = simulate.planted(
        np.sin(np.outer(np.arange(round(min(seconds, 10) * rate_hz)) / rate_hz, (0.6, 1.2, 1.8)) * np.pi) / 2,
        links=links,
        bins=range(1, 7),
        subcarriers=tones,
        rate_hz=rate_hz,
    )
    return np.tile(planted.capture.csi, max(1, round(seconds / 10))), planted.capture.info.subcarriers


def extract(csi: Any, threads: int, batch: int, **options: Any) -> None:
    fast.set_threads(threads)
    # A caller with more trials than memory works in parts too.
    for _ in range(max(1, batch // len(csi))):
        fast.extract_dorf(csi, **options).field  # noqa: B018


def sweep_rows() -> Iterator[tuple[object, ...]]:
    for axis, values in AXES.items():
        measured = []
        for value in values:
            at = {**BASE, **({"seconds": 10} if axis == "window" else {}), axis: value}
            csi, tones = moving(at["links"], at["tones"], at["rate_hz"], at["seconds"])
            trials = np.tile(csi, (min(at["batch"], 500), 1, 1, 1))
            options = {"subcarriers": tones, "rate_hz": at["rate_hz"], "grid": at["grid"]}
            calls = [
                partial(
                    extract,
                    trials,
                    threads,
                    at["batch"],
                    preset=preset,
                    window_s=at["window"] / 100,
                    **options,
                )
                for preset, threads in RUNS
            ]
            measured.append(np.array(best_times(*calls)))
        # A field grows with the square of the grid.
        sizes = np.array(values) ** (2 if axis == "grid" else 1)
        growths = [
            (b / a).max() / (large / small)
            for (a, b), (small, large) in zip(pairwise(measured), pairwise(sizes), strict=True)
        ]
        for value, times, growth in zip(
            values, measured, ["", *(f"{growth:.2f}" for growth in growths)], strict=True
        ):
            yield (
                f"{axis} {value:,}",
                *map(milliseconds, times),
                growth,
                f"{min(times[::2] / times[1::2]):.2f}x",
            )


def spectrogram_rows() -> Iterator[tuple[str, ...]]:
    def draw(trials: Any, threads: int) -> None:
        fast.set_threads(threads)
        fast.spectrogram(trials, rate_hz=100)

    for links, seconds, batch in ((1, 3, 1), (3, 3, 1), (3, 3, 100), (3, 30, 1), (3, 300, 1), (3, 3000, 1)):
        trials = np.tile(moving(links, 52, 100, seconds)[0], (batch, 1, 1, 1))
        times = best_times(*(partial(draw, trials, threads) for threads in (1, 2)))
        yield f"{batch} of {links} x 52, {seconds:,} s", *map(milliseconds, times)


def memory_row(preset: Any, seconds: float) -> tuple[str, ...]:
    csi, _ = moving(3, 52, 100, seconds)
    before, kept = psutil.Process().memory_info().rss, []
    peak = peak_bytes(lambda: kept.append(fast.extract_dorf(csi, rate_hz=100, preset=preset)))
    result = sum(getattr(value, "nbytes", 0) for value in vars(kept[0]).values())
    return f"{seconds:,} s", preset, *(f"{size / 1e6:.0f} MB" for size in (csi.nbytes, result, peak - before))


def memory_rows() -> Iterator[tuple[str, ...]]:
    for seconds, preset in product((360, 3600), ("default", "paper")):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            yield fresh.submit(memory_row, preset, seconds).result()


def main() -> None:
    print_table("Memory", ("Length", "Preset", "Input", "Result", "Peak beyond the input"), memory_rows())
    runs = [f"{preset}, {threads} thread{'s' * (threads > 1)}" for preset, threads in RUNS]
    print_table("Sweep", ("Setting", *runs, "Growth", "Scaling"), sweep_rows())
    print_table("`spectrogram`", ("Captures", "1 thread", "2 threads"), spectrogram_rows())


if __name__ == "__main__":
    main()
