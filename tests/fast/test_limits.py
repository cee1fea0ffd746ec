"""Refusals come before any large allocation, and failed writes destroy nothing."""

import subprocess
import sys

import pytest

from dorf import simulate

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")

PRELUDE = "import numpy as np; from dorf import fast; csi = np.ones((3, 52, 500), 'F'); "


def capped(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("fast.extract_dorf(np.ones((65, 52, 50), 'F'))", "the limit is 64"),
        ("fast.extract_dorf(csi, grid=10**5)", "grid must be"),
        ("fast.extract_dorf(csi, window_s=10**5)", "must span 4 to 8192"),
        ("fast.spectrogram(csi, columns=10**7)", "not enough memory"),
        ("fast.field_features(np.ones((3, 500, 3)), kernels=10**8)", "kernels must be"),
        (
            "fast.extract_dorf(np.tile(csi[:1], 200), times=np.arange(1e5) / 20, rate_hz=25e3)",
            "limit is 100000000",
        ),
        (
            "fast.extract_dorf(np.tile(csi, 100), times=np.arange(5e4) / 20, rate_hz=25e3)",
            "limit is 4294967296",
        ),
        ("fast.extract_dorf(np.tile(csi, 10), times=np.arange(5e3) / 20, rate_hz=25e3)", "not enough memory"),
    ],
)
def test_too_much_is_refused_within_two_gigabytes(call, cause):
    command = [sys.executable, "-c", PRELUDE + call]
    done = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=capped(resource.RLIMIT_AS, 2 << 30)
    )
    assert done.stderr.splitlines()[-1].startswith("dorf.errors.DorfError") and cause in done.stderr


def test_a_full_disk_keeps_the_old_export(cli, tmp_path):
    (tmp_path / "wave.pcap").write_bytes(simulate.encode.nexmon_pcap(simulate.still().capture))
    cli("extract", "wave.pcap", "-o", "out.npz", cwd=tmp_path)
    old = (tmp_path / "out.npz").read_bytes()
    full = capped(resource.RLIMIT_FSIZE, 100_000)
    done = cli("extract", "wave.pcap", "-o", "out.npz", status=1, cwd=tmp_path, preexec_fn=full)
    assert "out.npz: File too large" in done.stderr
    assert (tmp_path / "out.npz").read_bytes() == old
    assert len(list(tmp_path.iterdir())) == 2
