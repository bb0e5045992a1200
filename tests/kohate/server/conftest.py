import pytest

from tests.kohate.scripted import STORED
from tests.kohate.server.harness import Lenient, serving
from tests.tiny_filter import tiny_filter


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_filter(tmp_path_factory.mktemp("filter"), labels=("hate", "clean"))


@pytest.fixture(scope="module")
def server(model):
    """Its model has no categories."""
    with serving(model.folder) as client:
        yield client


@pytest.fixture(scope="module")
def categorised():
    """Its model is sure of each category whose name is a word of the comment. Its key is `sesame`."""
    with serving(Lenient.load(STORED), key="sesame") as client:
        yield client
