import pytest

from tests.support.mock_model import MockModel
from tests.support.provider import looks_up


@pytest.fixture
def model():
    with MockModel(looks_up) as model:
        yield model
