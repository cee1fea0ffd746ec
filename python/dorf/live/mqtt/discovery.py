"""The messages from which Home Assistant makes a device and its entities."""

import json
from collections.abc import Sequence
from typing import Any

from dorf import __version__
from dorf.live.mqtt.sensors import INTERVAL_S

_PREFIX = "homeassistant"
BIRTH_TOPIC = f"{_PREFIX}/status"
"""Home Assistant says ``online`` here when it has started."""
EXPIRING = ("packet_rate", "problem")
"""These matter most while no frames come, when the other entities are unavailable. A connection has only one
last will, so they become unavailable when their messages stop."""


def base_topic(name: str) -> str:
    return f"dorf/{name}"


def configs(name: str, labels: Sequence[str], *, has_sensitivity: bool) -> dict[str, str]:
    """The payload for each discovery topic."""
    base, device = base_topic(name), f"dorf_{name}"
    measurement, diagnostic = {"state_class": "measurement"}, {"entity_category": "diagnostic"}
    problem = {
        "device_class": "problem",
        "value_template": "{{ 'ON' if value_json.reason else 'OFF' }}",
        "json_attributes_topic": f"{base}/problem",
    }
    entities: list[tuple[str, str, dict[str, Any]]] = [
        ("binary_sensor", "motion", {"device_class": "motion"}),
        ("binary_sensor", "problem", problem | diagnostic),
        ("sensor", "motion_level", {"unit_of_measurement": "dB"} | measurement),
        ("sensor", "packet_rate", {"unit_of_measurement": "Hz"} | measurement | diagnostic),
    ]
    if labels:
        entities += [
            ("event", "gesture", {"event_types": list(labels)}),
            ("sensor", "unknown_motion", {"unit_of_measurement": "%"} | measurement | diagnostic),
        ]
    if has_sensitivity:
        slider = {"min": 0, "max": 1, "step": 0.05, "mode": "slider", "entity_category": "config"}
        entities.append(("number", "sensitivity", {"command_topic": f"{base}/sensitivity/set"} | slider))
    shared = {
        "device": {"identifiers": [device], "name": f"dorf {name}", "sw_version": __version__},
        "origin": {"name": "dorf", "sw_version": __version__},
    }
    expiry, availability = {"expire_after": int(3 * INTERVAL_S)}, {"availability_topic": f"{base}/status"}
    return {
        f"{_PREFIX}/{component}/{device}/{entity}/config": json.dumps(
            {
                "name": entity.replace("_", " ").capitalize(),
                "unique_id": f"{device}_{entity}",
                "state_topic": f"{base}/{entity}",
                **(expiry if entity in EXPIRING else availability),
                **shared,
                **own,
            }
        )
        for component, entity, own in entities
    }
