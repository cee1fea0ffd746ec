"""PyTorch's surroundings: a GPU that it cannot use, and what it prints at exit."""

import numpy as np
import pytest
import torch
from torch import nn

from dorf.nn import restore
from dorf.nn.device import best_device


@pytest.fixture
def card_without_kernels(monkeypatch):
    ones = torch.ones

    def refuse_the_gpu(*shape, device=None, **options):
        if device == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice")
        return ones(*shape, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", refuse_the_gpu)
    best_device.cache_clear()
    yield
    best_device.cache_clear()


def test_a_card_without_kernels_gives_one_warning_and_networks_run_on_the_cpu(card_without_kernels):
    state = {"weight": np.eye(2, dtype=np.float32), "bias": np.zeros(2, np.float32)}
    with pytest.warns(UserWarning, match="run on the CPU: CUDA error: no kernel image.*device$") as warned:
        restored = restore(lambda: nn.Linear(2, 2), state)
    assert len(warned) == 1 and restored.network.weight.device.type == "cpu"
    assert restored.predict_proba(np.eye(2)).argmax(axis=1).tolist() == [0, 1]


def test_a_command_that_trains_a_network_reports_no_leaks(cli, desk, tmp_path):
    pytest.importorskip("triton", reason="only Triton's bindings report them")
    done = cli("train", desk / "recordings", "--method", "cnn:steps=1", "-o", tmp_path / "cnn.dorf")
    assert "nanobind" not in done.stderr
