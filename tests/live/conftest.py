import os
import sys
from functools import cache

import pytest

import dorf
from dorf import simulate
from support.broker import MOSQUITTO, Broker
from support.streams import LABELS


@pytest.fixture(scope="session")
def model_for(tmp_path_factory):
    """The file of a model of `LABELS`, for a radio with these settings of the simulator."""

    @cache
    def train(links, subcarriers):
        path = tmp_path_factory.mktemp("live") / "m.dorf"
        data = simulate.dataset(4, LABELS, 4, frames=400, links=links, subcarriers=subcarriers)
        dorf.Recognizer().fit(data).save(path)
        return path

    return lambda links=3, subcarriers=52: train(links, subcarriers)


@pytest.fixture(autouse=True)
def pseudo_terminals_take_any_baud(monkeypatch):
    """Those of macOS refuse the call that sets 921600 baud. This covers ports that a test opens itself."""
    if sys.platform == "darwin":
        monkeypatch.setattr("serial.Serial._set_special_baudrate", lambda port, baud: None)


@pytest.fixture
def broker(tmp_path):
    """A Mosquitto that is not started yet. Its user ana has the password `open-sesame`."""
    if not MOSQUITTO:
        # Linux's CI installs it, so a skip there would hide these tests. The other systems' runners lack it.
        assert not (os.environ.get("CI") and sys.platform == "linux"), "install mosquitto"
        pytest.skip("needs mosquitto")
    with Broker(tmp_path, "open-sesame") as broker:
        yield broker
