import pytest

from tests.support.inspector import load_schemas


@pytest.fixture(autouse=True)
def schemas():
    load_schemas()
