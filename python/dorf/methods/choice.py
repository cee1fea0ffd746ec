"""The methods that a user asked for."""

import ast
import dataclasses
import pkgutil
import re
import runpy
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, cast

from dorf.errors import DorfError, NotApplicableError
from dorf.methods import registry
from dorf.methods.base import Method

Choice = str | Method | type[Method]

_SETTINGS = re.compile(r":(\s*\w+\s*=.*)$")
_NEXT_SETTING = re.compile(r",(?=\s*\w+\s*=)")


def choose(choices: Choice | Iterable[Choice], seed: int) -> tuple[dict[str, Method], dict[str, str]]:
    """Each method under a name of its own, and why the others cannot be had here."""
    chosen: dict[str, Method] = {}
    absent = {}
    for choice in _expand(choices):
        try:
            method = create_method(choice, seed)
        except NotApplicableError as error:
            absent[str(choice)] = str(error)
            continue
        settings = _SETTINGS.search(choice) if isinstance(choice, str) else None
        title = method.name + (settings[0] if settings else "")
        names = (title if number == 1 else f"{title} ({number})" for number in count(1))
        chosen[next(name for name in names if name not in chosen)] = method
    if not chosen and not absent:
        raise DorfError("no method was named")
    return chosen, absent


def create_method(choice: Choice, seed: int = 0) -> Method:
    """A method from its class, or from ``NAME``, ``FILE.py:CLASS`` or ``MODULE:CLASS``.

    Text may end in settings, as in ``capshar:epochs=30,seed=1``. An instance is returned as it is.
    """
    if isinstance(choice, str):
        address, settings, *_ = [*_SETTINGS.split(choice), ""]
        if address.endswith(".py"):
            raise DorfError(f"name the method's class too, as in {address}:MyMethod")
        if ":" not in address:  # It gets its settings at once, since they decide whether it needs PyTorch.
            name = address.strip().lower()
            return registry.create(name, **{"seed": seed} | _settings(registry.class_of(name), settings))
        found = _find(address)
    else:
        found, settings = choice, ""
    if isinstance(found, type) and issubclass(found, Method):
        try:
            found = found(seed=seed)
        except TypeError as error:
            raise DorfError(f"cannot create the method {choice}: {error}") from None
    if not isinstance(found, Method) and _is_estimator(found):
        name = (found if isinstance(found, type) else type(found)).__name__
        raise DorfError(
            f"{name} is a scikit-learn estimator, and no method. Use it in scikit-learn, as in "
            "make_pipeline(dorf.FeatureExtractor(), ESTIMATOR), "
            "or call it from a subclass of dorf.methods.Method"
        )
    if not isinstance(found, Method) or not isinstance(getattr(found, "name", None), str):
        raise DorfError(f"{choice!r} is no method: subclass dorf.methods.Method, and give the class a name")
    return dataclasses.replace(found, **_settings(found, settings)) if settings else found


def _is_estimator(choice: object) -> bool:
    return hasattr(choice, "fit") and hasattr(choice, "get_params")


def _expand(choices: Choice | Iterable[Choice]) -> list[Choice]:
    expanded: list[Choice] = []
    # A forest can be iterated too, but over its trees.
    is_one = isinstance(choices, str) or _is_estimator(choices) or not isinstance(choices, Iterable)
    for choice in cast("Iterable[Choice]", [choices] if is_one else choices):
        if isinstance(choice, str):
            for name in [choice] if ":" in choice else map(str.strip, choice.lower().split(",")):
                expanded += [
                    new for new in (registry.ALL if name == "all" else [name]) if new not in expanded
                ]
        else:
            expanded.append(choice)
    # With "all" and "capshar:epochs=30", the second stands in for the plain capshar.
    wants_all = all(name in expanded for name in registry.ALL)
    tuned = {choice.partition(":")[0] for choice in expanded if isinstance(choice, str) and ":" in choice}
    return [choice for choice in expanded if not (wants_all and isinstance(choice, str) and choice in tuned)]


def _find(address: str) -> object:
    home, _, name = address.rpartition(":")
    if home.endswith(".py"):
        sys.path.insert(0, str(Path(home).absolute().parent))
        namespace = runpy.run_path(home)
        if name not in namespace:
            raise DorfError(f"{home} defines no {name!r}")
        return namespace[name]
    try:
        return pkgutil.resolve_name(address)
    except (ImportError, AttributeError, ValueError) as error:
        raise DorfError(f"cannot import the method {address} (a file is FILE.py:CLASS): {error}") from None


def _settings(method: Method | type[Method], text: str) -> dict[str, Any]:
    return dict(_setting(method, assignment) for assignment in _NEXT_SETTING.split(text) if assignment)


def _setting(method: Method | type[Method], assignment: str) -> tuple[str, Any]:
    name, _, text = (part.strip() for part in assignment.partition("="))
    known = [field.name for field in dataclasses.fields(method) if field.init]
    if name not in known:
        raise DorfError(f"the method {method.name} has no setting {name!r}; it has {', '.join(known)}")
    default = getattr(method, name)
    value: Any = text
    if not isinstance(default, str):
        with suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text.capitalize() if text.isalpha() else text)
    if type(default) is float and type(value) is int:
        value = float(value)
    if default is not None and type(value) is not type(default):
        raise DorfError(f"{name} of the method {method.name} must be a value like {default!r}, got {text!r}")
    return name, value
