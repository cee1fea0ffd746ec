"""Keeping absolute paths and MAC addresses out of reports, which are meant to be published."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import PurePath
from typing import Any, TypeVar

from dorf.datasets import Dataset
from dorf.datasets.marks import files_of
from dorf.evaluation.results import Findings

AnyFindings = TypeVar("AnyFindings", bound=Findings)

_PAIR = "[0-9a-f]{2}"
# With dashes or underscores an address needs a letter, or it could be a date such as 24-01-31-12-30-45.
_MAC_ADDRESS = rf"{_PAIR}(?::{_PAIR}){{5}}|(?=[0-9_-]{{0,16}}[a-f]){_PAIR}(?:[_-]{_PAIR}){{5}}"
_CUT_ADDRESS = rf"(?=[0-9:]{{0,10}}[a-f]){_PAIR}(?::{_PAIR}){{3,4}}"
"""What is left of an address at the end of an excerpt from a file."""
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,:`])(?:/|[A-Za-z]:[/\\]+|\\\\+)(?:[^\s/\\'"]+[/\\]+)*(?=[\w.])""")
"""All of an absolute path but its last name, on any system."""
_HOME_DEPTH = 3
"""The parts of a path such as /home/ana."""


def anonymised(findings: AnyFindings, dataset: Dataset) -> AnyFindings:
    """The findings on ``dataset``, with paths made relative and each MAC address replaced by a number.

    Every text is treated, whatever field holds it, since any error message may quote a path.
    """
    files = [source for trial in dataset if (source := files_of(trial.source))]
    paths = {path for source in files for path in source.paths}

    def collect(text: str) -> str:
        paths.update(text.split(" + "))  # Joined data sets, and the files of several receivers, are named so.
        return text

    _with_texts(findings, collect)
    transmitters = {address for source in files for address in source.transmitters}
    transmitters |= {str(address) for source in files if (address := source.options.get("transmitter"))}
    shorten, number = _path_shortener(paths), _address_numberer(transmitters)
    renamed = _distinct_names([*findings.methods, *findings.not_run], lambda name: number(shorten(name)))
    clean = cache(lambda text: renamed.get(text) or number(shorten(text)))
    examples = findings.examples.with_fields(label=list(map(clean, findings.examples.labels.tolist())))
    return dataclasses.replace(_with_texts(findings, clean), examples=examples)


def _distinct_names(names: list[str], clean: Callable[[str], str]) -> dict[str, str]:
    """Methods that differ only in a folder, such as that of their weights, get a number."""
    cleaned = {name: clean(name) for name in names}
    texts = list(cleaned.values())
    return {
        name: f"{text} ({texts[: at + 1].count(text)})" if texts.count(text) > 1 else text
        for at, (name, text) in enumerate(cleaned.items())
    }


def _path_shortener(texts: Iterable[str]) -> Callable[[str], str]:
    """Cuts off the folder that the paths among ``texts`` share, so that files can still be told apart."""
    folders = defaultdict(list)
    for folder in {os.path.dirname(text) for text in texts if os.path.isabs(text)}:  # noqa: PTH117, PTH120
        folders[PurePath(folder).parts[:_HOME_DEPTH]].append(folder)
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home fails for a user without one)
    roots = [root for root in (home, *map(os.path.commonpath, folders.values())) if PurePath(root).name]
    known = "|".join(map(re.escape, sorted(roots, key=len, reverse=True))) or "(?!)"
    prefix = re.compile(rf"(?<!\w)(?:{known})[/\\]")
    return lambda text: "~" if text == home else _FOLDERS.sub("", prefix.sub("", text))


def _address_numberer(transmitters: Iterable[str]) -> Callable[[str], str]:
    """Replaces MAC addresses, and ``transmitters`` however they are written, by a number for each."""
    spellings = (r"[:.\s_-]*".join(digits) for digits in map(_digits, transmitters) if len(digits) == 12)
    address = re.compile(
        rf"(?:(?<![0-9a-f])|(?<=mac))(?:{'|'.join([_MAC_ADDRESS, *spellings, _CUT_ADDRESS])})(?![0-9a-f])",
        re.IGNORECASE,
    )
    numbers: dict[str, int] = {}

    def pseudonym(match: re.Match[str]) -> str:
        return f"[MAC {numbers.setdefault(_digits(match[0]), len(numbers) + 1)}]"

    return lambda text: address.sub(pseudonym, text)


def _digits(address: str) -> str:
    return re.sub("[^0-9a-f]", "", address.lower())


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of nested dataclasses, dictionaries, lists and named tuples, with each text changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_with_texts(key, change): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_with_texts(item, change) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in dataclasses.fields(value))
        return dataclasses.replace(
            value, **{name: _with_texts(getattr(value, name), change) for name in names}
        )
    return value
