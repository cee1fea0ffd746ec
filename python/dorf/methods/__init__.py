"""Recognition methods: the interface, and dorf's own by name."""

from dorf._util.types import Arrays
from dorf.methods.base import Classifier, Extractor, Method
from dorf.methods.registry import DEFAULT, NAMES, create, recreate

__all__ = ["DEFAULT", "NAMES", "Arrays", "Classifier", "Extractor", "Method", "create", "recreate"]
