"""What ``dorf info`` says of a model."""

from dataclasses import asdict
from typing import Any

from dorf._util.files import StrPath
from dorf.recognizer.estimator import settings_of
from dorf.recognizer.model_file import FORMAT, read_model


def describe_model(path: StrPath) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """A model file's facts as JSON, and as rows of a title and a text."""
    method, facts = read_model(path)
    settings, form = settings_of(method), facts.input
    rows = {
        "format": f"model, written by dorf {facts.written_by}",
        "method": f"{method.name}:{','.join(f'{name}={value}' for name, value in settings.items())}",
        "labels": ", ".join(map(str, facts.labels)),
        "trained on": str(form) if form else "not recorded by that release",
        "transmitter": ", ".join(form.transmitters) if form else "",
        "estimate": facts.estimate.summary if facts.estimate else "",
        "best switch": facts.stream_estimate.summary if facts.stream_estimate else "",
        "calibrated": f"on {facts.calibrated:,} recordings" if facts.calibrated else "",
        "adapted": f"to {facts.adapted:,} recordings" if facts.adapted else "",
        "sensitivity": f"{facts.sensitivity:g}",
        "notes": " ".join(facts.notes),
    }
    record = {"format": FORMAT, "method": method.name, "settings": settings, **asdict(facts)}
    return record, [(title, text) for title, text in rows.items() if text]
