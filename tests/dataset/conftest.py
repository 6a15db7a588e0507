import pytest

from tests.dataset.building import Lab


@pytest.fixture
def empty(tmp_path):
    return Lab(tmp_path / "my study [2]")


@pytest.fixture
def lab(empty):
    return empty.build()
