import pytest

from tests.tools.hands import Hands


@pytest.fixture
def hands(workspace):
    return Hands(workspace)
