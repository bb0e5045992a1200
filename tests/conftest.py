import logging
import os
from functools import cache

import pytest

# Set before the hub client is imported: no test may reach for the network.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_configure(config):
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))


@pytest.fixture(autouse=True)
def no_logged_deprecation(monkeypatch):
    """transformers and torch announce some deprecations through logging, where warning filters miss them."""
    announced, handle = [], logging.Logger.handle

    def note(logger, record):
        if record.levelno >= logging.WARNING and "deprecat" in str(record.msg).lower():
            announced.append(record.msg)
        handle(logger, record)

    monkeypatch.setattr(logging.Logger, "handle", note)
    yield
    assert not announced


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A tiny masked LM's folder, by family."""
    from tests.support import tiny_model

    return cache(lambda family: tiny_model(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny):
    """A quickly trained model folder: `linear`, `teacher`, `textcnn`, or an encoder family."""
    import kohate
    from tests.support import LABELLED, QUICK

    @cache
    def train(kind):
        out = tmp_path_factory.mktemp(f"trained-{kind}")
        choice = {"classifier": kind} if kind in ("linear", "teacher", "textcnn") else {"model": tiny(kind)}
        kohate.train(LABELLED, out, settings=QUICK, **choice)
        return out

    return train


@pytest.fixture
def cli(capsys):
    """Run the command line in this process. Returns the exit code, standard output and standard error."""
    from kohate.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code or 0, *capsys.readouterr()

    yield run
    log = logging.getLogger("kohate")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)
