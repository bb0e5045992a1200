import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kohate.data.catalogue import DATA_SETS, locate
from kohate.data.download import fetch, matches
from kohate.data.tasks import load_task
from kohate_core.errors import KohateError

BODY = "문장\t욕설\tclean\t개인지칭\n안녕\t0\t1\t1\n".encode()
BLOB_ID = "f14e4a0009f6b9b142850f0932ba6558af579880"  # From `git hash-object`.
TRAIN, VALID = DATA_SETS["unsmile"].files


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(self.path.rpartition("/")[2], None)
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write({"cut": BODY[:9], "altered": BODY.replace(b"0", b"1")}.get(fault, BODY))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(data_folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pinned = (len(BODY), hashlib.sha256(BODY).hexdigest())
    for data_set in DATA_SETS.values():
        for file in data_set.files:
            monkeypatch.setitem(data_set.files, file, BLOB_ID)
    monkeypatch.setitem(DATA_SETS["unsmile"].files, VALID, list(pinned))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_files_come_once_from_the_pinned_commit(server, data_folder, caplog):
    for _ in range(2):
        assert fetch("unsmile", base_url=server.url) == data_folder / "unsmile"
    pinned = "/smilegate-ai/korean_unsmile_dataset/569ab5f495e046911898805d3bee92469988dcd9"
    assert server.asked == [f"{pinned}/{TRAIN}", f"{pinned}/{VALID}"]
    assert "CC BY-NC-ND 4.0" in caplog.text
    assert load_task("unsmile").test.arrow.to_pylist() == [{"text": "안녕", "label": ["clean"]}]


@pytest.mark.parametrize("fault", ["cut", "missing", "altered"])
def test_an_interrupted_download_loses_nothing(server, tmp_path, fault):
    server.faults[VALID] = fault
    with pytest.raises(KohateError, match="kohate data fetch unsmile"):
        fetch("unsmile", tmp_path, base_url=server.url)
    assert [path.name for path in (tmp_path / "unsmile").iterdir()] == [TRAIN]
    assert (fetch("unsmile", tmp_path, base_url=server.url) / VALID).read_bytes() == BODY
    assert len(server.asked) == 3


def test_a_file_that_is_pinned_by_its_blob_id_is_checked_too(server, tmp_path):
    server.faults[TRAIN] = "altered"
    with pytest.raises(KohateError, match="not the pinned file"):
        fetch("unsmile", tmp_path, base_url=server.url)
    assert not list(tmp_path.glob("unsmile/*"))


def test_a_wrong_file_that_is_already_there_is_named_and_left_alone(server, tmp_path):
    page = fetch("unsmile", tmp_path, base_url=server.url) / TRAIN
    page.write_text("<html>Sign in</html>")
    with pytest.raises(KohateError, match=f"{TRAIN} is not the pinned file"):
        fetch("unsmile", tmp_path, base_url=server.url)
    assert page.read_text() == "<html>Sign in</html>"


def test_the_cache_completes_a_read_only_folder(server, data_folder, tmp_path, monkeypatch):
    (data_folder / "unsmile").mkdir(parents=True)
    (data_folder / "unsmile" / TRAIN).write_bytes(BODY)
    # Permission bits would not bind a test that runs as root.
    monkeypatch.setattr(os, "access", lambda path, mode: data_folder not in path.parents)
    home = fetch("unsmile", base_url=server.url)
    assert list(home.iterdir()) == [tmp_path / "cache" / "kohate" / "data" / "unsmile" / VALID]
    task = load_task("unsmile")
    assert len(task.train) == len(task.test) == len(server.asked) == 1


def test_a_combined_task_fetches_its_sets(server, data_folder):
    assert sorted(path.name for path in fetch("badclean", base_url=server.url).iterdir()) == [
        "beep",
        "unsmile",
    ]
    with pytest.raises(KohateError, match="Did you mean 'beep'"):
        fetch("bep", base_url=server.url)


def test_open_fetches_ten_sets_and_none_that_is_for_measuring(server):
    fetched = {path.name for path in fetch("open", base_url=server.url).iterdir()}
    assert len(fetched) == 10
    assert {DATA_SETS[name].licence for name in fetched} == {"MIT", "CC0", "CC BY-SA 4.0"}


def test_the_checksums_are_those_of_the_real_files():
    pins = {locate(name, file): pin for name in DATA_SETS for file, pin in DATA_SETS[name].files.items()}
    if not any(pins):
        pytest.skip("needs `kohate data fetch open`")
    assert [path for path, pin in pins.items() if path and not matches(path, pin)] == []
