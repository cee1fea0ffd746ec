import errno
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import dorf
from dorf import DorfError, load_dataset
from dorf.datasets.recording_info import RecordingInfo
from dorf.features import decode, encode, fingerprint
from dorf.features.extraction import extract_features, extract_together
from support.evaluation import Nearest, arrays, csi_for, write_capture, write_folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DORF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def reads(monkeypatch):
    """The names of the trials that were loaded."""
    names = []
    load = dorf.datasets.Trial.load
    monkeypatch.setattr(dorf.datasets.Trial, "load", lambda trial: names.append(trial.name) or load(trial))
    return names


def entries(cache):
    return sorted(cache.rglob("*.entry"))


def levels(data, method=None):
    return np.stack([trial["level"] for trial in extract_features(method or Nearest(), data)])


def expected(data):
    return np.stack([Nearest().extract(trial.source.load())["level"] for trial in data])


@given(
    st.dictionaries(
        st.text(),
        hnp.arrays(
            hnp.scalar_dtypes().filter(lambda d: d.kind in "biufc"), hnp.array_shapes(min_dims=0, min_side=0)
        ),
    )
)
def test_entries_hold_any_numeric_arrays(values):
    restored = decode(encode({name: value.T for name, value in values.items()}))
    assert list(restored) == list(values)
    for name, value in values.items():
        np.testing.assert_array_equal(restored[name], value.T, strict=True)


def test_only_what_changed_is_computed_again(tmp_path, reads):
    data = load_dataset(write_folder(tmp_path / "data"))
    levels(data)
    path = tmp_path / "data/ben/push/2.npz"
    before = path.stat()
    write_capture(path, csi_for(5, np.random.default_rng(1)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    reads.clear()
    np.testing.assert_array_equal(levels(data), expected(data))
    assert reads == ["ben/push/2.npz"]


def test_read_options_and_settings_are_in_the_key(tmp_path, reads):
    folder = write_folder(tmp_path / "data")
    reads.clear()
    levels(load_dataset(folder))
    levels(load_dataset(folder, carrier_hz=5e9))
    levels(load_dataset(folder), Nearest(power=2))
    assert len(reads) == 3 * 18
    levels(load_dataset(shutil.copytree(folder, tmp_path / "moved")))
    assert len(reads) == 3 * 18


def test_an_array_changed_in_place_is_noticed():
    data = arrays()
    levels(data)
    data[0].load()[0].csi[:] *= 2
    np.testing.assert_array_equal(levels(data), expected(data))


def test_the_rate_of_an_array_is_in_the_key():
    csi = np.ones((1, 1, 30, 40), np.complex64)
    assert len({dorf.Dataset.from_arrays(csi, rate_hz=rate)[0].digest for rate in (100, 50, 50)}) == 2


def test_damaged_and_lost_entries_are_computed_again(cache):
    data = arrays()
    features = extract_features(Nearest(), data)
    flipped, cut, empty, lost, misplaced, other = entries(cache)[:6]
    flipped.write_bytes(flipped.read_bytes()[:60] + b"\x55\x55" + flipped.read_bytes()[62:])
    cut.write_bytes(cut.read_bytes()[:-9])
    empty.write_bytes(b"")
    lost.unlink()
    misplaced.write_bytes(other.read_bytes())
    np.testing.assert_array_equal([trial["level"] for trial in features], expected(data))
    assert lost.exists()


def test_a_cache_that_cannot_be_made_does_not_stop_a_run(cache, reads):
    cache.write_text("a file")
    data = arrays()
    np.testing.assert_array_equal(levels(data), expected(data))
    assert len(reads) == len(data)


def test_a_full_disk_does_not_stop_a_run(cache, reads, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("dorf.features.store._checksum", full)
    data = arrays()
    np.testing.assert_array_equal(levels(data), expected(data))
    assert len(reads) == len(data)
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_the_longest_unused_entries_go_first_and_nothing_else_does(cache, monkeypatch):
    levels(arrays())
    old = entries(cache)
    foreign = old[0].with_name("thesis.tex")
    foreign.write_text("x" * 10_000)
    for age, path in enumerate([*old, foreign]):
        os.utime(path, (1e9 - age, 1e9 - age))
    monkeypatch.setenv("DORF_CACHE_GB", str(20.5 * old[0].stat().st_size / 1e9))
    levels(arrays(seed=1))
    assert len(entries(cache)) == 20
    assert [path for path in old if path.exists()] == old[:2]
    assert foreign.exists()


def test_a_fold_cannot_change_the_features_that_another_sees():
    features = extract_features(Nearest(), arrays())
    features[0]["level"][:] = -1
    assert features[0]["level"].min() > 0


def test_a_recordings_description_comes_from_the_cache_too(tmp_path, reads):
    data = load_dataset(write_folder(tmp_path / "data"))
    first = extract_features(Nearest(), data).infos
    reads.clear()
    assert extract_features(Nearest(), data).infos == first and not reads
    assert first[0] == RecordingInfo.of(data[0].load())


def test_unusable_trials_are_named(tmp_path):
    data = load_dataset(write_folder(tmp_path / "data"))
    (tmp_path / "data/ana/circle/2.npz").write_text("shopping list")
    (tmp_path / "data/ana/circle/3.npz").unlink()
    features = extract_features(Nearest(), data)
    assert [data[at].name for at in features.errors] == ["ana/circle/2.npz", "ana/circle/3.npz"]
    np.testing.assert_array_equal(features[3]["level"], expected(data[3:4])[0])
    with pytest.raises(DorfError, match=r"2\.npz"):
        features[1]
    with pytest.raises(DorfError, match=r"2\.npz"):
        extract_features(Nearest(), data, strict=True)
    with pytest.raises(DorfError, match="none of the 2 trials is usable"):
        extract_features(Nearest(), data[1:3])


def test_methods_share_one_reading_but_not_each_others_changes_or_errors(reads):
    class Vandal(Nearest):
        def extract(self, recording):
            recording[0].csi[:] = 0
            raise DorfError("it refuses")

    data = arrays()
    wanted = expected(data)
    refusal, features = extract_together([Vandal(), Nearest()], data)
    assert "it refuses" in str(refusal.errors[0]) and len(reads) == len(data)
    np.testing.assert_array_equal([trial["level"] for trial in features], wanted)


OWN = """
from support.evaluation import Nearest

class Own(Nearest):
    cache_version = {version}
    def extract(self, recording):
        return super().extract(recording)

class Heir(Own):
    pass
"""


def test_a_users_method_is_cached_under_its_own_version_file_and_settings(tmp_path):
    def key(version, file="own.py", name="Own", **settings):
        (tmp_path / file).write_text(OWN.format(version=version))
        return fingerprint(runpy.run_path(str(tmp_path / file))[name](**settings))

    assert key(1) == key(1)
    assert len({key(1), key(2), key(1, "other.py"), key(1, power=2.0)}) == 4
    assert key(None) != key(None) and key(1, name="Heir") != key(1, name="Heir")


def test_a_method_that_reads_a_file_sees_its_new_content_and_leaves_nothing_behind(tmp_path, cache):
    @dataclass
    class Reader(Nearest):
        def extract(self, recording):
            return {"level": np.load(gain) * super().extract(recording)["level"]}

    data, gain = arrays(), str(tmp_path / "gain.npy")
    for value in (1, 2):
        np.save(gain, value)
        np.testing.assert_array_equal(levels(data, Reader()), value * expected(data))
    assert not entries(cache)


def test_the_content_of_dorfs_own_code_is_in_the_key(tmp_path):
    copy = shutil.copytree(Path(dorf.__file__).parent, tmp_path / "dorf")
    extension = copy / Path(dorf._core.__file__).name

    def digest(first=""):
        script = (
            f"import time; time.sleep(.05); import dorf.features; {first}print(dorf.features.code_digest())"
        )
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip()

    digests = [digest()]
    assert digests[0] == dorf.features.code_digest()
    for path in (copy / "tones.py", extension):
        with path.open("ab") as file:
            file.write(b"\n")
        digests.append(digest())
    assert len(set(digests)) == 3
    assert digest("open('dorf/tones.py', 'a').write('#'); ") == "None"
