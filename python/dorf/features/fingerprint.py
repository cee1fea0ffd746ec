"""A hash of all that decides a method's results: its settings, its code, dorf's code and the libraries."""

import dataclasses
import dis
import hashlib
import io
import os
import pickle
import re
import site
import sys
import sysconfig
from functools import cache, cached_property
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import dorf
from dorf.datasets.trial import file_digest
from dorf.methods.base import Method

_OUTSIDE_INPUT = re.compile(
    r"(url)?open|load(?!_state_dict$|ers?$)[a-z_]*|read(_[a-z_]+)?|imread|from_?(file|pretrained)|genfromtxt"
    r"|(open_)?memmap|File|listdir|r?glob|connect|requests|environ|getenv|argv|subprocess|import_module|CDLL"
)
"""Names by which code reaches files, the environment or other code, none of which a hash of it covers."""
_OUTSIDE_BUILTINS = ("input", "eval", "exec", "globals", "__import__")

_BOOKKEEPING = re.compile(
    r"__(dict|weakref|doc|module|annotations|annotate\w*|dataclass_\w+|abstractmethods|firstlineno|slotnames"
    r"|builtins|spec|loader|cached|file|path|warningregistry)__|_abc_impl"
)


class _UnknowableError(Exception):
    """The method depends on something that cannot be hashed."""


def key_of(*parts: str) -> str:
    """One cache key from many parts."""
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()


def fingerprint(method: Method) -> str:
    """Changes whenever the method's results could. If that cannot be told, it changes with each call."""
    code = code_digest()
    if code is None:
        return os.urandom(32).hex()
    home = type(method).__module__.partition(".")[0]
    settings = {field.name: getattr(method, field.name) for field in dataclasses.fields(method) if field.init}
    description = io.BytesIO()
    try:
        _Describer(description, home).dump((type(method), settings if home == "dorf" else method))
    except Exception:  # Pickling runs the user's code, which may raise anything.
        return os.urandom(32).hex()
    return key_of(code, _libraries(), hashlib.sha256(description.getbuffer()).hexdigest())


def code_digest() -> str | None:
    """A hash of dorf's modules and extension. None once they differ from those that were imported."""
    root = Path(dorf.__file__).parent
    files = tuple(sorted(p for p in root.rglob("*") if p.name.endswith((".py", *EXTENSION_SUFFIXES))))
    try:
        changed_at = max(max(status.st_mtime, status.st_ctime) for status in map(Path.stat, files))
        return _contents(root, files) if changed_at < dorf._IMPORTED_AT else None
    except (OSError, ValueError):
        return None


@cache
def _contents(root: Path, files: tuple[Path, ...]) -> str:
    return key_of(*(file.relative_to(root).as_posix() + file_digest(file) for file in files))


@cache
def _library_folders() -> tuple[Path, ...]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    folders += [folder for folder in sys.path if Path(folder).name in ("site-packages", "dist-packages")]
    return tuple(Path(folder).resolve() for folder in folders)


@cache
def _libraries() -> str:
    """Python's version, and the name, version and time of installation of each package."""
    records = {record for folder in _library_folders() for record in folder.glob("*-info")}
    return key_of(sys.version, *sorted(f"{record.name} {record.lstat().st_mtime}" for record in records))


class _Describer(pickle.Pickler):
    """Pickles a user's classes, functions and modules by what they hold in memory, where pickle would
    store only their names. Installed libraries stay names, since their versions are hashed. Never loaded.
    """

    def __init__(self, file: io.BytesIO, home: str) -> None:
        super().__init__(file)
        self._home = home

    def persistent_id(self, value: Any) -> Any:
        if type(value) in (set, frozenset) and all(isinstance(item, str) for item in value):
            return sorted(value)  # The order of a set of strings changes with each process.
        return None

    def reducer_override(self, value: Any) -> Any:
        content = self._content(value)
        # As state, the content may refer back to the value.
        return NotImplemented if content is None else (list, (), content)

    def _content(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, ModuleType):
            return (value.__name__,) if self._is_library(value.__name__) else _members(value)
        if isinstance(value, type):
            is_library = self._is_library(value.__module__)
            return None if is_library else (value.__qualname__, value.__bases__, _members(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):
            arguments = (value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames)
            return (value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments)
        if isinstance(value, property):
            return (value.fget, value.fset)
        if isinstance(value, cached_property):
            return (value.func,)
        if isinstance(value, BuiltinFunctionType) and not self._is_library(value.__module__ or "builtins"):
            raise _UnknowableError
        if isinstance(value, PurePath):
            raise _UnknowableError
        # staticmethod, classmethod, functools.cache, numba.jit and their like
        return (type(value), value.__wrapped__) if callable(getattr(value, "__wrapped__", None)) else None

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        code, namespace = function.__code__, function.__globals__
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        if self._is_library(namespace.get("__name__", "builtins")):
            return (namespace.get("__name__"), code.co_qualname, closure)
        used = {}
        for instruction in _instructions(code):
            name = instruction.argval
            if instruction.opcode in dis.hasname and _OUTSIDE_INPUT.fullmatch(name):
                raise _UnknowableError
            if instruction.opname == "IMPORT_NAME" and not self._is_library(name):
                raise _UnknowableError
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                if name in _OUTSIDE_BUILTINS:
                    raise _UnknowableError
                used[name] = namespace.get(name)
        return (code, function.__defaults__, function.__kwdefaults__, vars(function), closure, used)

    def _is_library(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package == "dorf" or package in sys.builtin_module_names:
            return True
        spec = None if package in (self._home, "__main__", "") else find_spec(package)
        origin = spec.origin if spec else None
        if origin is None:
            return False
        return origin == "frozen" or any(map(Path(origin).resolve().is_relative_to, _library_folders()))


def _members(holder: type | ModuleType) -> tuple[Any, ...]:
    members = [item for item in vars(holder).items() if not _BOOKKEEPING.fullmatch(item[0])]
    return (holder.__name__, members)


def _instructions(code: CodeType) -> list[dis.Instruction]:
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*dis.get_instructions(code), *(step for inner in nested for step in _instructions(inner))]
