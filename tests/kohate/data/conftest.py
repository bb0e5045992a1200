import pytest


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    """An empty KOHATE_DATA, with an empty cache behind it."""
    monkeypatch.setenv("KOHATE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "data"
