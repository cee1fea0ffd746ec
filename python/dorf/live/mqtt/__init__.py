"""Gestures, motion and the state of a stream on an MQTT broker, in the form that Home Assistant discovers."""

from dorf.live.mqtt.publisher import Publisher

__all__ = ["Publisher"]
