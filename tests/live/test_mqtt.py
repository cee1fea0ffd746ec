"""Publishing to Home Assistant, through a real broker."""

import json
import os
import re
import signal
import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from dorf import DorfError, Recognizer, live, simulate
from dorf.live import Event, Publisher, Status
from dorf.live.mqtt.sensors import Sensors
from dorf.simulate import Person, encode
from support.broker import wait_until
from support.streams import LABELS, Running, packets

WITHOUT_MODEL = {"binary_sensor.motion", "binary_sensor.problem", "sensor.motion_level", "sensor.packet_rate"}
COMMAND = "dorf/hall/sensitivity/set"
FLOWING = Status(1.0, 100.0)


def gesture(label, **fields):
    return Event(1.0, 2.0, label, 0.9, {label: 0.9}, **fields)


def delivered(broker):
    return [json.loads(payload)["event_type"] for payload in broker.heard("/gesture")]


def entities(broker):
    """The retained discovery messages, by `component.entity`."""
    pattern = re.compile(r"homeassistant/(\w+)/[\w-]+/([\w-]+)/config", re.ASCII)
    return {
        ".".join(pattern.fullmatch(topic).groups()): json.loads(payload)
        for topic, payload in broker.retained().items()
        if topic.startswith("homeassistant/")
    }


def measured(statuses):
    """What the sensors publish for four statuses a second, as `(seconds, payloads)`."""
    sensors = Sensors()
    timed = [(count / 4, sensors.measurements(status, count / 4)) for count, status in enumerate(statuses)]
    return [(at, payloads) for at, payloads in timed if payloads]


def reasons(statuses):
    return [(at, json.loads(payloads["problem"])["reason"]) for at, payloads in measured(statuses)]


def test_home_assistant_discovers_the_entities_and_gets_each_gesture(cli, broker, model_for, tmp_path):
    stream = simulate.stream(LABELS, person=Person(), rest_s=3)
    (tmp_path / "a.pcap").write_bytes(encode.nexmon_pcap(stream.capture))
    done = cli("live", model_for(), "--source", tmp_path / "a.pcap", "--json", "--mqtt", broker.start().url)
    assert [json.loads(line)["label"] for line in done.stdout.splitlines()] == LABELS

    kept = broker.retained()
    configs = entities(broker)
    assert set(configs) == WITHOUT_MODEL | {"event.gesture", "sensor.unknown_motion", "number.sensitivity"}
    event, motion = configs["event.gesture"], configs["binary_sensor.motion"]
    assert event["event_types"] == LABELS and motion["device_class"] == "motion"
    assert len({json.dumps(config["device"]) for config in configs.values()}) == 1
    assert len({config["unique_id"] for config in configs.values()}) == len(configs)
    assert all(broker.heard(config["state_topic"]) for config in configs.values())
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
    configs = entities(broker)
    assert set(configs) == WITHOUT_MODEL
    problem = configs["binary_sensor.problem"]
    assert "availability_topic" not in problem and problem["expire_after"]
    assert problem["state_topic"] not in broker.retained()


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
        wait_until(lambda: "does not answer" in (publisher.problem or ""))
        broker.process.send_signal(signal.SIGCONT)
        publisher.send(gesture("fresh"))
        assert wait_until(lambda: delivered(broker)) == ["fresh"]
        wait_until(lambda: not publisher.problem)


def test_a_broker_that_never_answers_is_named():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with Publisher(f"mqtt://127.0.0.1:{port}") as publisher:
            assert publisher.problem == f"waiting for the broker 127.0.0.1:{port}: it does not answer"


def test_two_programs_with_one_name_both_stay_connected_and_say_so(broker):
    with Publisher(broker.start().url, ["first"]) as first:
        first.send(FLOWING)
        with Publisher(broker.url, ["second"]) as second:
            for publisher in (first, second):
                assert "another dorf uses the name" in wait_until(publisher.take_notes)[0]
            first.send(gesture("first"))
            second.send(gesture("second"))
            wait_until(lambda: sorted(delivered(broker)) == ["first", "second"])
        wait_until(lambda: entities(broker)["event.gesture"]["event_types"] == ["first"])
        wait_until(lambda: broker.retained()[f"dorf/{first.name}/status"] == "online")
        assert not first.take_notes()


def test_the_late_last_will_of_an_earlier_run_does_not_leave_it_offline(broker):
    with Publisher(f"{broker.start().url}/hall") as publisher:
        publisher.send(FLOWING)
        wait_until(lambda: "online" in broker.heard("/status"))
        broker.publish("dorf/hall/status", "offline", retain=True)
        wait_until(lambda: broker.heard("/status") == ["offline", "online", "offline", "online"])


def test_a_gesture_named_unknown_is_sent_and_unknown_motion_is_not(broker):
    with Publisher(broker.start().url, ["unknown", "last"]) as publisher:
        publisher.send(gesture("unknown", reason="too long for a gesture"))
        publisher.send(gesture("unknown"))
        publisher.send(gesture("last"))
        wait_until(lambda: "last" in delivered(broker))
    assert delivered(broker) == ["unknown", "last"]


def test_sigterm_is_named_as_the_cause_of_the_stop():
    with Running("udp", "monitor") as monitor:
        monitor.await_note("nothing has come")
        assert monitor.finish(signal.SIGTERM) == (-signal.SIGTERM, "Stopped by SIGTERM.\n")


def test_measurements_give_the_mean_rate_and_the_highest_level_of_ten_seconds():
    statuses = [Status(0, 90 + 20 * (count % 2), level_db=17.2 if count == 5 else 1) for count in range(81)]
    found = [(at, each["packet_rate"], each["motion_level"]) for at, each in measured(statuses)]
    assert found == [(0, "90", "1"), (10, "100", "17"), (20, "100", "1")]


def test_a_problem_that_comes_and_goes_is_sent_at_once_and_does_not_flicker():
    troubled = [each for count in range(8) for each in (FLOWING._replace(problem=f"{count} lost"), FLOWING)]
    found = reasons([FLOWING] * 4 + troubled + [FLOWING] * 44)
    assert found == [(0, None), (1, "0 lost"), (11, "7 lost"), (14.5, None)]


def test_only_a_silence_that_lasts_is_a_problem():
    found = reasons([Status()] * 8 + [FLOWING] * 4 + [Status()] * 24)
    assert found == [(0, None), (2, None), (3, None), (8, "no frames are coming")]


def test_the_share_of_unknown_motion_is_that_of_the_latest_twenty_motions(broker):
    with Publisher(broker.start().url, ["a"]) as publisher:
        for count in range(30):
            publisher.send(Status(10 * count, 100, moving=True))
            publisher.send(Status(10 * count + 5, 100))
            is_unknown = count < 10 or count % 4 == 0
            publisher.send(gesture(live.UNKNOWN, reason="unlike") if is_unknown else gesture("a"))
        publisher.send(Status(300, problem="it is not plugged in"))
        wait_until(lambda: '{"reason": "it is not plugged in"}' in broker.heard("/problem"))
    assert broker.heard("/unknown_motion")[-1] == "25"


def test_a_sensitivity_from_the_broker_changes_the_running_recognition(broker, model_for):
    model, labels = Recognizer.load(model_for()), []
    # A threshold this high passes a gesture only at a very high sensitivity.
    model.detector_, model.sensitivity = replace(model.detector_, threshold=0.999), 0.999
    stream = simulate.stream(LABELS, person=Person(), rest_s=3)
    with Publisher(f"{broker.start().url}/hall", model=model) as publisher:
        for event in live.recognize(model, stream.capture):
            labels.append(event.label)
            broker.publish(COMMAND, "0")
            assert wait_until(publisher.take_notes) == ["the sensitivity is now 0"]
        wait_until(lambda: broker.heard("/sensitivity") == ["0.999", "0"])
    assert labels == [LABELS[0], live.UNKNOWN]


def test_the_command_notes_junk_on_the_command_topic_and_goes_on(broker, model_for):
    broker.start().publish(COMMAND, "0.9", retain=True)
    broker.publish("dorf/hall/sensitivity/saved", "[" * 9999, retain=True)
    with Running("udp", "live", model_for(), "--mqtt", f"{broker.url}/hall") as running:
        wait_until(lambda: broker.heard("/sensitivity"))
        for junk in ("loud", "", "nan", "1.5", "-1", b"\xff\x1b[2J", "9" * 9999):
            broker.publish(COMMAND, junk)
            note = running.await_note("was ignored")
            assert note.strip().isprintable() and len(note) < 110
        broker.publish(COMMAND, "0.25")
        running.await_note("the sensitivity is now 0.25")
        wait_until(lambda: broker.heard("/sensitivity") == ["0.5", "0.25"])


def test_a_chosen_sensitivity_outlasts_restarts_until_dorf_starts_with_another(broker, model_for):
    url, model = f"{broker.start().url}/hall", Recognizer.load(model_for())
    with Publisher(url, model=model):
        broker.publish(COMMAND, "0.8")
        wait_until(lambda: model.sensitivity == 0.8)
        broker.stop()
        broker.start()
        wait_until(lambda: broker.retained().get("dorf/hall/sensitivity") == "0.8")
    for first, expected in ((0.5, 0.8), (0.5, 0.8), (0.3, 0.3)):
        model.sensitivity = first
        with Publisher(url, model=model):
            assert model.sensitivity == expected


def test_it_announces_itself_again_when_home_assistant_starts(broker):
    with Publisher(broker.start().url) as publisher:
        publisher.send(Status(1.0, 100.0))
        wait_until(lambda: "online" in broker.heard("-monitor/status"))
        broker.publish("homeassistant/status", "online")
        wait_until(lambda: len(broker.heard("/motion/config")) == 2)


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
