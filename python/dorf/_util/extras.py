"""Packages that an install has only if it asked for them."""

from importlib.util import find_spec

from dorf.errors import NotApplicableError


def has_torch() -> bool:
    """Whether PyTorch is installed. Importing it to find out would take seconds."""
    return find_spec("torch") is not None


def require_torch(user: str) -> None:
    """Refuse to go on without PyTorch, which ``user`` needs."""
    if not has_torch():
        raise NotApplicableError(
            f'{user} needs PyTorch: install dorf with the extra torch, as in pip install ".[torch]"'
        )
