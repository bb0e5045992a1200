import pytest

from kohate_core.corpus import DataSettings, read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read it as a table."""

    def save_and_read(name, content, **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, DataSettings(**settings))

    return save_and_read
