"""Publishing to Home Assistant, through a real broker."""

import json
import os
import re
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from dorf import DorfError, live, simulate
from dorf.live import Event, Publisher, Status
from dorf.simulate import Person, encode
from support.broker import wait_until
from support.streams import LABELS, Running, packets


def gesture(label, **fields):
    return Event(1.0, 2.0, label, 0.9, {label: 0.9}, **fields)


def delivered(broker):
    return [json.loads(payload)["event_type"] for payload in broker.heard("/gesture")]


def test_home_assistant_discovers_the_entities_and_gets_each_gesture(cli, broker, model_for, tmp_path):
    stream = simulate.stream(LABELS, person=Person(), rest_s=3)
    (tmp_path / "a.pcap").write_bytes(encode.nexmon_pcap(stream.capture))
    done = cli("live", model_for(), "--source", tmp_path / "a.pcap", "--json", "--mqtt", broker.start().url)
    assert [json.loads(line)["label"] for line in done.stdout.splitlines()] == LABELS

    kept = broker.retained()
    configs = {}
    for topic in (topic for topic in kept if topic.startswith("homeassistant/")):
        component = re.fullmatch(r"homeassistant/(\w+)/[\w-]+/[\w-]+/config", topic, re.ASCII)[1]
        configs[component] = json.loads(kept[topic])
    event, motion = configs.pop("event"), configs.pop("binary_sensor")
    assert not configs and event["event_types"] == LABELS and motion["device_class"] == "motion"
    assert event["device"]["identifiers"] == motion["device"]["identifiers"]
    assert event["unique_id"] != motion["unique_id"]
    assert event["state_topic"] not in kept and kept[event["availability_topic"]] == "offline"
    assert [json.loads(payload)["event_type"] for payload in broker.heard(event["state_topic"])] == LABELS
    assert broker.heard(motion["state_topic"]) == ["OFF", "ON", "OFF", "ON", "OFF"]
    assert broker.heard(event["availability_topic"]) == ["offline", "online", "offline"]


def test_a_monitor_that_is_killed_goes_offline_by_its_last_will(broker):
    with Running("pipe", "monitor", "--mqtt", f"{broker.start().url}/hall") as monitor:
        monitor.send(packets(simulate.gesture("circle").capture, "pcap"))
        wait_until(lambda: "ON" in broker.heard("dorf/hall/motion"))
        assert broker.heard("dorf/hall/status")[-1] == "online"
        monitor.process.kill()
        wait_until(lambda: broker.heard("dorf/hall/status")[-1] == "offline", 2)
    assert len(broker.heard("/config")) == 1


def test_an_absent_broker_is_waited_for_and_gets_nothing_late(broker):
    with Publisher(broker.url, ["early", "lost", "fresh", "background"]) as publisher:
        assert "refused" in publisher.problem.lower()
        publisher.send(gesture("early"))
        for _ in range(2):
            broker.start()
            wait_until(lambda: not publisher.problem)
            publisher.send(gesture("lost", clock=datetime.now(UTC) - timedelta(seconds=9)))
            publisher.send(gesture(live.UNKNOWN))
            count = len(delivered(broker))
            publisher.send(gesture("fresh"))
            wait_until(lambda: len(delivered(broker)) > count)  # noqa: B023
            assert (
                "background"
                not in broker.retained()[f"homeassistant/event/dorf_{publisher.name}/gesture/config"]
            )
            broker.stop()
            wait_until(lambda: publisher.problem)
            publisher.send(gesture("lost"))
    assert delivered(broker) == ["fresh", "fresh"]


def test_a_connection_that_hangs_delivers_nothing_when_it_revives(broker):
    with Publisher(broker.start().url, ["stale", "fresh"]) as publisher:
        broker.process.send_signal(signal.SIGSTOP)
        publisher.send(gesture("stale"))
        time.sleep(2.2)
        broker.process.send_signal(signal.SIGCONT)
        publisher.send(gesture("fresh"))
        assert wait_until(lambda: delivered(broker)) == ["fresh"]


def test_it_announces_itself_again_when_home_assistant_starts(broker):
    with Publisher(broker.start().url) as publisher:
        publisher.send(Status(1.0, 100.0))
        wait_until(lambda: "online" in broker.heard("-monitor/status"))
        broker.publish("homeassistant/status", "online")
        wait_until(lambda: len(broker.heard("/config")) == 2)


@pytest.mark.parametrize(
    ("password", "is_trusted", "problem"),
    [
        ("open-sesame", True, None),
        ("wrong-word", True, "Not authorized"),
        ("open-sesame", False, "certificate"),
    ],
)
def test_tls_and_a_password_that_is_never_printed(cli, broker, tmp_path, password, is_trusted, problem):
    (tmp_path / "a.pcap").write_bytes(encode.nexmon_pcap(simulate.still(2, links=1).capture))
    settings = os.environ | {"DORF_MQTT_PASSWORD": password}
    settings["SSL_CERT_FILE"] = str(broker.certificate if is_trusted else tmp_path / "none")
    url = f"mqtts://ana@127.0.0.1:{broker.start().secure_port}"
    done = cli("monitor", "--source", tmp_path / "a.pcap", "--mqtt", url, env=settings)
    assert password not in done.stdout + done.stderr
    assert problem in done.stderr if problem else "broker" not in done.stderr
    assert bool(broker.retained()) == (problem is None)


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://ana:secret@127.0.0.1",
        "mqtt://ana:secret/@127.0.0.1",
        "ana:secret@127.0.0.1",
        "mqtt://127.0.0.1/secret+",
    ],
)
def test_a_bad_address_is_refused_and_not_quoted(url):
    with pytest.raises(DorfError, match="DORF_MQTT_PASSWORD") as refusal:
        Publisher(url)
    assert "secret" not in str(refusal.value)
