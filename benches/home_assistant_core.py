"""Home Assistant Core for home_assistant.py, which runs this file with Home Assistant's own Python.

python home_assistant_core.py CONFIG_FOLDER BROKER_PORT

It loads only what configuration.yaml names, and talks only to the broker on loopback. Each line on standard
input is a JSON list of a service's domain, name and data, or an empty list. The answer is a line with all
states. It stops when its input ends.
"""

import asyncio
import json
import socket
import sys

from homeassistant import bootstrap, runner
from homeassistant.components import http
from homeassistant.components.network import util

LOOPBACK = "127.0.0.1"


def refuse_other_hosts(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        own, address = arguments
        is_outgoing = event == "socket.bind" and address == ("", 0)  # paho binds so before it connects.
        if own.family != socket.AF_UNIX and address[0] != LOOPBACK and not is_outgoing:
            raise PermissionError(f"only loopback may be used, not {address}")


async def nothing(*_):
    pass


async def connect_broker(hass, port):
    """Fill in the form of the MQTT integration, as a user does."""
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    form = {"broker": LOOPBACK, "port": port}
    form["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
    result = await hass.config_entries.flow.async_configure(flow["flow_id"], form)
    assert result["type"] == "create_entry", result.get("errors")


async def main(folder, port):
    hass = await bootstrap.async_setup_hass(runner.RuntimeConfig(folder, skip_pip=True))
    try:
        assert not hass.config.recovery_mode, "the configuration was refused"
        await hass.async_start()
        if not hass.config_entries.async_entries("mqtt"):
            await connect_broker(hass, port)
        while line := await asyncio.to_thread(sys.stdin.readline):
            if call := json.loads(line):
                await hass.services.async_call(*call, blocking=True)
            states = {each.entity_id: each.as_dict() for each in hass.states.async_all()}
            print(json.dumps(states, default=str), flush=True)
    finally:
        await hass.async_stop()


# The defaults hold the frontend, analytics and others that reach out to the network. The MQTT integration
# depends on the web server, which therefore loads but opens no port, and does not look for a route outside.
bootstrap.DEFAULT_INTEGRATIONS.clear()
bootstrap.DEFAULT_INTEGRATIONS_RECOVERY_MODE.clear()
bootstrap.CRITICAL_INTEGRATIONS.clear()
assert hasattr(http.HomeAssistantHTTP, "async_bind"), "this release of Home Assistant starts in another way"
http.HomeAssistantHTTP.async_bind = http.HomeAssistantHTTP.start = nothing
util.async_get_source_ip = lambda _: LOOPBACK
sys.addaudithook(refuse_other_hosts)
asyncio.run(main(sys.argv[1], int(sys.argv[2])))
