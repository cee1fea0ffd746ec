"""The lamp guide's automation in a real Home Assistant Core, driven by `dorf live` through Mosquitto.

python benches/home_assistant.py [GUIDE] [--python PYTHON] [--venv FOLDER]

It needs uv and mosquitto, and takes about five minutes once Home Assistant is installed. The automation is
the first yaml block of GUIDE, unchanged. All connections are on loopback. The exit status is 1 if a check
fails.
"""

import argparse
import json
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

import dorf
from dorf import simulate
from harness import print_table

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from support.broker import Broker, wait_until  # noqa: E402
from support.streams import LABELS, Running, packets  # noqa: E402

RELEASE = "2026.12.4"
INTEGRATIONS = ("mqtt", "network", "hassio")
"""The MQTT integration imports these, so it needs their requirements."""
CONFIGURATION = """\
mqtt:
  light:
    - name: hall
      command_topic: lamp/set
automation:
  - alias: lamp
"""
GESTURE, SENSITIVITY = "event.dorf_hall_gesture", "number.dorf_hall_sensitivity"
PROBLEM, RATE = "binary_sensor.dorf_hall_problem", "sensor.dorf_hall_packet_rate"
LEVEL, UNKNOWN = "sensor.dorf_hall_motion_level", "sensor.dorf_hall_unknown_motion"
ENTITIES = (GESTURE, "binary_sensor.dorf_hall_motion", LEVEL, RATE, UNKNOWN, PROBLEM, SENSITIVITY)
SETTLING_S = 2
"""The time that a wrong toggle is given to happen."""


def install(venv, python):
    """The Python of an environment with Home Assistant."""
    pip = ["uv", "pip", "install", "--quiet", "--python", venv]
    if not venv.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", python, venv], check=True)
    subprocess.run([*pip, f"homeassistant=={RELEASE}"], check=True)
    (components,) = venv.glob("lib/*/site-packages/homeassistant/components")
    manifests = [json.loads((components / name / "manifest.json").read_text()) for name in INTEGRATIONS]
    subprocess.run([*pip, *(each for one in manifests for each in one["requirements"])], check=True)
    return venv / "bin/python"


class Home:
    """Home Assistant, a broker and `dorf live`, each of which can be restarted."""

    def __init__(self, stack, folder, python, automation):
        self.broker = stack.enter_context(Broker(folder)).start()
        self.log, self._model = folder / "log", folder / "lamp.dorf"
        self._command = [python, "-P", Path(__file__).with_name("home_assistant_core.py"), folder]
        self._stack, self.dorf, self._core = stack, None, None
        (folder / "configuration.yaml").write_text(CONFIGURATION + textwrap.indent(automation, "    "))
        dorf.Recognizer().fit(simulate.dataset(4, LABELS, 4, frames=400)).save(self._model)

    def start_home_assistant(self):
        if self._core:
            self._core.communicate()
        with self.log.open("a") as log:
            self._core = self._stack.enter_context(
                subprocess.Popen(
                    [*self._command, str(self.broker.port)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
            )
        self.states()
        wait_until(lambda: self.state("automation.lamp") == "on" and self.state("light.hall"))

    def start_dorf(self):
        options = ["--sequence", f"lamp={','.join(LABELS)}", "--mqtt", f"{self.broker.url}/hall"]
        self.dorf = self._stack.enter_context(Running("udp", "live", self._model, "--json", *options))

    def states(self, *call):
        """All states, after a call of a service if one is given."""
        print(json.dumps(call), file=self._core.stdin, flush=True)
        line = self._core.stdout.readline()
        assert line, f"Home Assistant has stopped:\n{self.log.read_text()}"
        return json.loads(line)

    def state(self, entity):
        """`None` while the entity is missing or unavailable."""
        state = self.states().get(entity, {}).get("state")
        return None if state == "unavailable" else state

    def awaited(self, entity, is_right, timeout_s=40):
        """The entity's state as soon as it is right, or else at the end of the time."""
        with suppress(AssertionError):
            wait_until(lambda: is_right(self.state(entity)), timeout_s)
        return self.state(entity)

    def set_sensitivity(self, value):
        with self.still_room():
            self.states("number", "set_value", {"entity_id": SENSITIVITY, "value": value})
            return self.awaited(SENSITIVITY, lambda state: state == str(value))

    def play(self, gestures):
        stream = simulate.stream(gestures, person=simulate.Person(), rest_s=2)
        self.dorf.send(packets(stream.capture, "udp"), paced=True)

    @contextmanager
    def still_room(self):
        """Frames come, and Home Assistant knows it, for as long as the block lasts."""
        timed, ended = packets(simulate.still(90).capture, "udp"), threading.Event()
        until_ended = takewhile(lambda _: not ended.is_set(), timed)
        sender = threading.Thread(target=self.dorf.send, args=[until_ended], kwargs={"paced": True})
        sender.start()
        try:
            wait_until(lambda: self.state(GESTURE), 60)
            yield
        finally:
            ended.set()
            sender.join()
        wait_until(lambda: not self.state(GESTURE))

    def toggles(self, action):
        """How often the lamp is switched by `action`, or when frames come again after it."""
        before = len(self.broker.heard("lamp/set"))
        action()
        with self.still_room():
            time.sleep(SETTLING_S)
        return len(self.broker.heard("lamp/set")) - before

    def restart_dorf(self, number):
        self.dorf.finish(number)
        self.start_dorf()

    def restart_broker(self):
        self.broker.stop()
        wait_until(lambda: not self.state("light.hall"))
        self.broker.start()


def checks(home):
    """Each check's name, what it found, and whether that is right."""

    def toggling(name, count, action):
        found = home.toggles(action)
        return name, f"toggles: {found}", found == count

    def showing(name, entity, is_right):
        found = home.awaited(entity, is_right)
        return name, found, is_right(found)

    home.start_home_assistant()
    home.start_dorf()
    yield toggling("dorf starts", 0, lambda: None)
    yield toggling("The gestures in the wrong order", 0, lambda: home.play(LABELS[::-1]))
    yield toggling("Three sequences", 3, lambda: home.play(3 * LABELS))
    with home.still_room():
        for entity in ENTITIES:
            yield showing(entity, entity, lambda state: state not in (None, "unknown"))
        yield showing("The packet rate is about 100", RATE, lambda state: abs(float(state or 0) - 100) <= 5)
        yield showing("There is no problem", PROBLEM, lambda state: state == "off")
    yield showing("The frames stop: problem", PROBLEM, lambda state: state == "on")
    reason = home.states()[PROBLEM]["attributes"].get("reason")
    yield "Its reason", reason, "no frames" in (reason or "")

    found = home.set_sensitivity(0)
    yield "The sensitivity is set to 0", found, found == "0"
    note = home.dorf.await_note("the sensitivity is now").strip()
    yield "What dorf says", note, note.endswith("now 0")
    yield toggling("One gesture alone", 0, lambda: home.play(LABELS[-1:]))
    home.set_sensitivity(0.6)
    yield toggling("A sequence at 0.6", 1, lambda: home.play(LABELS))

    # Each restart follows a sequence, which is then the event that could act again.
    for name, restart in {
        "dorf is restarted": lambda: home.restart_dorf(signal.SIGTERM),
        "dorf is killed and started": lambda: home.restart_dorf(signal.SIGKILL),
        "The broker is restarted": home.restart_broker,
        "Home Assistant is restarted": home.start_home_assistant,
    }.items():
        yield toggling(name, 0, restart)
        with home.still_room():
            yield showing("The sensitivity after it", SENSITIVITY, lambda state: state == "0.6")
        yield toggling("A sequence after it", 1, lambda: home.play(LABELS))

    home.dorf.finish(signal.SIGKILL)
    found = home.awaited(PROBLEM, lambda state: state is None)
    yield "dorf stays dead: problem", found or "unavailable", found is None
    complaints = [
        line
        for line in home.log.read_text().splitlines()
        if re.search("(WARNING|ERROR).*(dorf|automation)", line)
    ]
    yield "Complaints in Home Assistant's log", "; ".join(complaints) or "none", not complaints


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("guide", nargs="?", type=Path, default=ROOT / "docs/guide-lamp.md")
    parser.add_argument("--python", default="3.14", help="for Home Assistant: a version or a path")
    parser.add_argument("--venv", type=Path, default=ROOT / "target/home-assistant")
    given = parser.parse_args()
    automation = re.search(r"^```yaml\n(.*?)^```", given.guide.read_text(encoding="utf-8"), re.M | re.S)[1]
    python, failed = install(given.venv, given.python), []

    def rows(home):
        for name, found, is_right in checks(home):
            if not is_right:
                failed.append(name)
            yield name, found, "right" if is_right else "WRONG"

    with ExitStack() as stack:
        home = Home(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), python, automation)
        try:
            print_table(f"Home Assistant Core {RELEASE}", ["Check", "Found", "Verdict"], rows(home))
        except AssertionError:
            print(home.log.read_text(), file=sys.stderr)
            raise
    sys.exit(f"wrong: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
