"""The part of a cache key that stands for a method."""

import dataclasses
import inspect
import os
import pickle
from pathlib import Path

from dorf._util.build import code_digest, key_of
from dorf.methods.base import Method


def is_cached(method: Method) -> bool:
    """Whether its results outlive the run: it is dorf's own, or its very class sets ``cache_version``.

    dorf cannot see all that other code depends on, such as a file that it loads.
    """
    return is_built_in(method) or vars(type(method)).get("cache_version") is not None


def fingerprint(method: Method) -> str:
    """Changes with the method's settings, its version and dorf's code; or else with each call."""
    code = code_digest()
    if code is None or not is_cached(method):
        return os.urandom(32).hex()
    kind = type(method)
    try:
        if is_built_in(method):
            traits: object = {f.name: getattr(method, f.name) for f in dataclasses.fields(method) if f.init}
        else:  # Two files may each hold a class of the same name and version.
            traits = Path(inspect.getfile(method.extract)).absolute(), method.cache_version, vars(method)
        settings = pickle.dumps(traits).hex()
    except Exception:  # Pickling runs the user's code, which may raise anything.
        return os.urandom(32).hex()
    return key_of(code, kind.__module__, kind.__qualname__, settings)


def is_built_in(method: Method) -> bool:
    """Whether its code is dorf's own."""
    return type(method).__module__.startswith("dorf.")
