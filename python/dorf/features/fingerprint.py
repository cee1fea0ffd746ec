"""The part of a cache key that stands for an extractor or a whole method."""

import dataclasses
import inspect
import os
import pickle
from pathlib import Path

from dorf._util.build import code_digest, key_of
from dorf.methods.base import Extractor


def is_cached(extractor: Extractor) -> bool:
    """Whether its results outlive the run: it is dorf's own, or its very class sets ``cache_version``.

    dorf cannot see all that other code depends on, such as a file that it loads.
    """
    return is_built_in(extractor) or vars(type(extractor)).get("cache_version") is not None


def fingerprint(extractor: Extractor) -> str:
    """Changes with the extractor's settings, its version and dorf's code; or else with each call."""
    code = code_digest()
    if code is None or not is_cached(extractor):
        return os.urandom(32).hex()
    kind = type(extractor)
    try:
        if is_built_in(extractor):
            identity: object = {
                f.name: getattr(extractor, f.name) for f in dataclasses.fields(extractor) if f.init
            }
        else:  # Two files may each hold a class of the same name and version.
            identity = (
                Path(inspect.getfile(extractor.extract)).absolute(),
                extractor.cache_version,
                vars(extractor),
            )
        settings = pickle.dumps(identity).hex()
    except Exception:  # Pickling runs the user's code, which may raise anything.
        return os.urandom(32).hex()
    return key_of(code, kind.__module__, kind.__qualname__, settings)


def is_built_in(extractor: Extractor) -> bool:
    """Whether its code is dorf's own."""
    return type(extractor).__module__.startswith("dorf.")
