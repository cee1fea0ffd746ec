"""No report holds a MAC address or an absolute path."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from dorf import Dataset, DorfError, evaluate, load_dataset, simulate
from support.evaluation import Nearest, arrays, table, write_folder

ADDRESS, NEIGHBOUR = "a4:cf:12:9b:00:7e", "10:20:30:40:50:60"


def all_formats(report, folder):
    texts = [str(report), report._repr_html_(), report.headline]
    for suffix in ("html", "json", "csv", "md", "tex", "svg"):
        report.save(folder / f"report.{suffix}")
        texts.append((folder / f"report.{suffix}").read_text("utf-8").replace("\\", ""))
    return "\n".join(texts)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "Ada Lovelace"


@pytest.mark.parametrize("transmitter", [None, ADDRESS.replace(":", "").upper()])
def test_transmitters_and_the_folder_stay_out(home, tmp_path, transmitter):
    for trial in simulate.dataset(2, 2, 2, frames=100, links=1):
        (path := home / "study" / f"{trial.name}.csv").parent.mkdir(parents=True, exist_ok=True)
        own, other = (simulate.encode.esp32_lines(*trial.load(), transmitter=a) for a in (ADDRESS, NEIGHBOUR))
        path.write_bytes(b"".join(own + other[:50]))
    (path.parent / "7.rx1.csv").write_bytes(b"".join(other))
    (path.parent / "7.rx2.csv").write_text("no CSI")
    report = evaluate(load_dataset(home / "study", transmitter=transmitter), Nearest)
    text = all_formats(report, tmp_path).lower().replace(":", "")
    for secret in ("lovelace", tmp_path.name, ADDRESS, NEIGHBOUR):
        assert secret.lower().replace(":", "") not in text
    assert report.data == "study" and "[MAC 1]" in report.to_json()
    assert report.skipped[0].reason.startswith("study/person2/")


def test_trials_given_by_absolute_paths_can_still_be_told_apart(home, tmp_path):
    paths = sorted(write_folder(home / "study").rglob("*.npz"))
    people, labels, _ = zip(*table(), strict=True)
    report = evaluate(Dataset.from_captures(paths, labels, people), Nearest)
    names = [each.trial for each in report.methods["nearest"].predictions]
    assert names == [str(path.relative_to(home / "study")) for path in paths]


def test_a_manifest_of_absolute_paths_and_a_test_set(home, tmp_path):
    rows = [f"{path},{path.parent.name}" for path in write_folder(home / "lab").rglob("*.npz")]
    (home / "list.csv").write_text("\n".join(["path,label", *rows, f"{home}/lab/absent.npz,push"]))
    report = evaluate(arrays(seed=1), Nearest, test=home / "list.csv")
    assert "Lovelace" not in all_formats(report, tmp_path)
    assert report.test == "list.csv" and report.skipped[0].path.endswith("/lab/absent.npz")


@dataclass
class Talkative(Nearest):
    weights: str = "/mnt/ada/weights.pt"

    @property
    def notes(self):
        return [r"it read C:\Users\ada\prior.npy and '/srv/ada/x.npy' at 2 m/s"]


@dataclass
class Failing(Nearest):
    name = "failing"

    def fit(self, features, labels, groups):
        raise DorfError("/opt/ada/model.bin is missing")


def test_what_a_method_says_is_treated_too():
    report = evaluate(arrays(), [Talkative, Failing])
    assert report.methods["nearest"].settings["weights"] == "weights.pt"
    assert report.notes == ["nearest: it read prior.npy and 'x.npy' at 2 m/s"]
    assert report.not_run == {"failing": "model.bin is missing"}


def test_methods_that_differ_only_in_a_folder_both_stay():
    report = evaluate(arrays(), [Talkative(weights=f"/ckpt/{run}/best.pt") for run in ("run1", "run2")])
    assert len(report.methods) == 2 and not any("ckpt" in name for name in report.methods)


def test_an_address_after_a_word_or_cut_short_stays_out():
    labels = ["mac24:0a:c4:11:22:33", "bssid 24:0a:c4:11:"]
    assert "0a:c4" not in evaluate(arrays(table(labels=labels)), Nearest).to_json()


def test_addresses_as_names_stay_distinct_and_dates_stay(tmp_path):
    devices = [ADDRESS, "A4-CF-12-9B-00-7F", "24-01-31-12-30-45"]
    data = arrays(table(labels=[NEIGHBOUR, "sit/stand"]), fields={"device": np.repeat(devices, 6)})
    report = evaluate(data, Nearest, by="device")
    printed = json.loads(report.to_json())
    assert printed["classes"] == ["[MAC 1]", "sit/stand"]
    assert report.folds == [devices[2], "[MAC 2]", "[MAC 3]"]
    assert NEIGHBOUR not in all_formats(report, tmp_path)
