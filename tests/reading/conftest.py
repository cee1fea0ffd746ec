import pytest

import dorf


@pytest.fixture(scope="session")
def captures(shared):
    return shared / "captures"


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Saves bytes under a name that says nothing of their format, in place of those saved before."""
    path = tmp_path_factory.mktemp("captures") / "capture.bin"

    def save(data):
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        return path

    return save


@pytest.fixture(scope="session")
def read(saved):
    return lambda data, **options: dorf.read(saved(data), **options)
