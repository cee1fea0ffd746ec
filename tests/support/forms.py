"""A capture saved in a random one of the forms that scripts give it, and what comes of reading it back."""

import io
import re
from dataclasses import dataclass

import numpy as np

import dorf

NAMES = {
    "amplitude": ["amp"],
    "iq": ["re", "im"],
    "amplitude-phase": ["amp", "phase"],
    "phase-amplitude": ["phase", "amp"],
}
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6}


@dataclass
class Saved:
    data: bytes
    options: dict
    """The options that describe it."""
    csi: np.ndarray
    tones: np.ndarray
    times: np.ndarray | None
    form: str


def saved(csi, tones, rng):
    """`csi` is (link, tone, time)."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    parts, container, is_named = pick("complex", "iq", "amplitude", *NAMES), pick("csv", "npy"), pick(0, 1)
    is_named &= container == "csv"
    options = {"links": len(csi), "parts": "iq" if parts == "complex" else parts}
    stored, full = tones, csi
    if len(tones) in (52, 56, 114, 242) and pick(0, 0, 1):
        half = 2 ** int(np.ceil(np.log2(tones[-1])))
        stored, full = np.arange(-half, half), np.zeros((len(csi), 2 * half, csi.shape[-1]), complex)
        full[:, tones + half] = csi
    options["tone_order"] = pick("ascending", "ascending", "fft") if len(tones) > 30 else "ascending"
    if options["tone_order"] == "fft":
        full = np.roll(full, -np.sum(stored < 0), 1)
    numbers, names = _numbers(full, parts, options, pick)
    is_whole = np.array_equal(csi, csi.round())
    # Nothing in the numbers tells these two from the forms that the manual says they are taken for.
    is_like_buffer = (
        stored is not tones and options.get("iq_order") == "real-first" and is_whole and len(csi) <= 2
    )
    if not is_named and (is_like_buffer or (options.get("scale") == "power" and not is_whole)):
        return saved(csi, tones, rng)
    axes = [["link", "subcarrier", "part"][axis] for axis in pick((0, 1, 2), (2, 0, 1), rng.permutation(3))]
    numbers = numbers.transpose(2, *({"link": 0, "subcarrier": 1, "part": 3}[axis] for axis in axes))
    times = np.round(np.cumsum(rng.uniform(0.9, 1.1, csi.shape[-1]) * pick(0.01, 0.02, 0.05)), 3)
    if container == "npy" and pick(0, 1, 1):
        axes.insert(time := rng.integers(4), "time")
        numbers = np.moveaxis(numbers, 0, time)
        kept = [at for at, axis in enumerate(axes) if numbers.shape[at] > 1 or axis == "time"]
        options["axes"], numbers, times = (
            ",".join(axes[at] for at in kept),
            numbers.reshape([numbers.shape[at] for at in kept]),
            None,
        )
        options["columns"] = f"1..{csi.size // csi.shape[-1] * len(stored) // len(tones) * len(names)}"
    else:
        options["axes"] = ",".join(["time", *axes])
        places = np.indices(numbers.shape[1:]).reshape(3, -1)
        index = np.ravel_multi_index(
            np.delete(places, axes.index("part"), 0), np.delete(numbers.shape[1:], axes.index("part"))
        )
        header = [f"{names[part]}_{at}" for part, at in zip(places[axes.index("part")], index, strict=True)]
        numbers, header, times = _with_other_columns(
            numbers.reshape(len(times), -1), header, times, options, rng
        )
    file = io.BytesIO()
    if container == "npy":
        np.save(file, numbers)
    else:
        rows = [[str(x) if x.imag else f"{x.real:.13g}" for x in row] for row in numbers.tolist()]
        file.write("".join(",".join(row) + "\n" for row in ([header, *rows] if is_named else rows)).encode())
    form = f"{container} {numbers.shape} {parts} named={is_named} nulls={stored is not tones}"
    return Saved(file.getvalue(), options, np.abs(csi) if parts == "amplitude" else csi, tones, times, form)


def _numbers(csi, parts, options, pick):
    """Shaped (link, tone, time, part), and the name of each part."""
    if parts == "complex":
        return csi.astype(complex)[..., None], ["csi"]
    columns = {"re": csi.real, "im": csi.imag, "phase": np.angle(csi, deg=pick(False, False, True))}
    names = NAMES[parts]
    if parts == "iq":
        options["iq_order"] = pick("real-first", "imaginary-first")
        names = names if options["iq_order"] == "real-first" else names[::-1]
    else:
        options["scale"] = scale = pick("linear", "linear", "linear", "db", "power")
        name, size = {"linear": "amp", "db": "amp_db", "power": "power"}[scale], np.abs(csi.astype(complex))
        with np.errstate(divide="ignore"):
            columns[name] = {"linear": size, "db": 20 * np.log10(size), "power": size**2}[scale]
        names = [name if each == "amp" else each for each in names]
    return np.stack([columns[name] for name in names], -1).astype(float), names


def _with_other_columns(numbers, header, times, options, rng):
    count, unit = len(times), rng.choice(list(PER_SECOND))
    start = rng.choice([0, 5000, 1_700_000_000])
    before = {
        "index": np.arange(count),
        "time": np.round((start + times) * PER_SECOND[unit], 3 if unit == "s" else 0),
        "rssi": rng.integers(-52, -48, count),
    }
    before = {name: column for name, column in before.items() if rng.random() < 0.4}
    after = {"label": np.arange(count) // 90 + 1} if rng.random() < 0.3 else {}
    options["columns"] = f"{len(before) + 1}..{len(before) + numbers.shape[1]}"
    options["clock"] = list(before).index("time") + 1 if "time" in before else "none"
    options["time_unit"] = str(unit)
    table = np.column_stack([*before.values(), numbers, *after.values()])
    return table, [*before, *header, *after], times - times[0] if "time" in before else None


def outcome(file, path):
    """One of "equal", "settled" (by the options that its refusals name), or what went wrong."""
    path.write_bytes(file.data)
    given = {}
    while True:
        try:
            capture = dorf.read(path, **given)
            break
        except dorf.DorfError as error:
            named = {
                name: file.options[name] for name in re.findall(r"(\w+)=", str(error)) if name in file.options
            }
            if named.keys() <= given.keys():
                return f"refused with {given}: {error}"
            given |= named
    fault = _difference(file, capture)
    return f"wrong {fault} with {given}: {capture.info.layout}" if fault else "settled" if given else "equal"


def _difference(file, capture):
    tones, links = capture.info.subcarriers, len(file.csi)
    # A tone that holds junk or a deep fade may be left out.
    if not np.isin(tones, file.tones).all() or len(tones) < 0.95 * len(file.tones):
        return f"tones {np.setxor1d(tones, file.tones)[:8].tolist()}"
    wanted = file.csi[:, np.searchsorted(file.tones, tones)]
    if capture.csi.shape != (links, len(tones), wanted.shape[-1]):
        return "shape"
    if not np.allclose(capture.csi, wanted, atol=1e-4 * np.abs(wanted).max()):
        return "values"
    # Where a few frames do not show a clock there is none, and whatever needs one asks for the rate.
    if capture.times is None:
        return "clock" if file.times is not None and len(file.times) >= 8 else None
    return None if file.times is not None and np.allclose(capture.times, file.times, atol=1e-5) else "times"
