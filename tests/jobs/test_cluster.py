"""On a real Dask cluster on loopback: a scheduler and two worker processes."""

import json
import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

from dorf import DorfError, NotApplicableError, evaluate
from dorf._jobs import cluster as jobs_cluster
from support import evaluation
from support.evaluation import Guess, Nearest, arrays, table, write_folder

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    # Workers are spawned with this process's import path, so they find `support` too.
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as running:  # fmt: skip
        yield running


@pytest.fixture
def fresh_cache(tmp_path_factory, monkeypatch):
    return lambda: monkeypatch.setenv("DORF_CACHE", str(tmp_path_factory.mktemp("cache")))


def marking(folder, fatal_step=None):
    """A method that notes the process of each step. The first worker at ``fatal_step`` dies there."""

    def mark(step):
        (folder / f"{step} {os.getpid()}").touch()
        if step == fatal_step:
            try:
                (folder / "died").touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)

    @dataclass
    class Marking(Nearest):
        def extract(self, recording):
            mark("extract")
            return super().extract(recording)

        def fit(self, features, labels, groups):
            mark("fit")
            super().fit(features, labels, groups)

    return Marking


@pytest.mark.parametrize("fatal_step", [None, "extract", "fit"])
def test_the_same_results_as_a_local_run(cluster, tmp_path, fresh_cache, fatal_step):
    rows = table("abcde", trials=6)
    data = arrays(rows).with_fields(label=[label for _, label, _ in rows[2:] + rows[:2]])
    fresh_cache()
    local = evaluate(data, [Nearest, Guess])
    assert 0.5 < local.methods["nearest"].mean < 1
    fresh_cache()
    remote = evaluate(data, [marking(tmp_path, fatal_step), Guess], scheduler=cluster.scheduler_address)
    assert remote.to_dict() == local.to_dict()
    assert remote.methods["nearest"].predictions == local.methods["nearest"].predictions
    assert (tmp_path / "died").exists() == bool(fatal_step)
    assert list(tmp_path.glob("extract *")) and list(tmp_path.glob("fit *"))
    assert not list(tmp_path.glob(f"* {os.getpid()}"))


def test_from_the_command_line(cluster, cli, tmp_path, fresh_cache):
    fresh_cache()
    (write_folder(tmp_path) / "ana/push/9.npz").write_text("no capture")
    own = f"{Path(evaluation.__file__)}:Nearest"
    done = cli("evaluate", tmp_path, "--method", own, "--json", "--scheduler", cluster.scheduler_address)
    fresh_cache()
    assert json.loads(done.stdout) == evaluate(tmp_path, Nearest).to_dict()


def test_a_refusal_on_a_worker_comes_back(cluster):
    class Refusing(Guess):
        def fit(self, features, labels, groups):
            raise NotApplicableError("it needs a GPU")

    report = evaluate(arrays(), [Refusing, Nearest], scheduler=cluster.scheduler_address)
    assert report.not_run == {"guess": "it needs a GPU"} and report.best == "nearest"


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(jobs_cluster, "code_digest", lambda: "another")
    with pytest.raises(ConnectionError, match="another build of dorf"):
        evaluate(arrays(), Nearest, scheduler=cluster.scheduler_address)


def test_an_address_where_no_scheduler_listens(monkeypatch):
    monkeypatch.setattr(jobs_cluster, "_PATIENCE_S", 1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(DorfError, match="no Dask scheduler answers"):
            evaluate(arrays(), Nearest, scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
