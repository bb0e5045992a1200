import os
import re
import subprocess
import sys
from contextlib import closing

import pytest
import uvicorn

import kohate
from kohate import KohateError
from kohate.server import guards
from tests.kohate.server.harness import ANALYZE, MODERATIONS, Client, eventually, serving
from tests.tiny_filter import tiny_filter


def test_health_the_description_and_metrics(model):
    with serving(model) as server:
        server.call(MODERATIONS, {"input": ["너 병신", "좋네요", "경기"]})
        server.call(ANALYZE, {"input": 7})
        assert server.health().items() >= {"status": "ok", "model": model.version, "workers": 1}.items()
        assert {MODERATIONS, ANALYZE} < set(server.call("/openapi.json")[1]["paths"])
        assert {
            'kohate_comments_total{action="allow"} 2.0',
            'kohate_comments_total{action="review"} 1.0',
            'kohate_requests_total{status="200"} 1.0',
            'kohate_requests_total{status="400"} 1.0',
        } < server.metrics()


def test_a_body_that_stalls_is_refused(server, monkeypatch):
    monkeypatch.setattr(guards, "BODY_SECONDS", 0.1)
    assert server.call(MODERATIONS, b'{"inp', **{"Content-Length": "100"})[0] == 408


def test_any_address_but_loopback_needs_a_key(model, monkeypatch):
    hosts = []

    async def record_host(server):
        hosts.append(server.config.host)

    monkeypatch.setattr(uvicorn.Server, "serve", record_host)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    monkeypatch.delenv("KOHATE_API_KEY", raising=False)
    for host in ("0.0.0.0", "::", "", "filter.invalid"):
        with pytest.raises(KohateError, match="KOHATE_API_KEY"):
            kohate.serve(model, host=host)
    kohate.serve(model)
    monkeypatch.setenv("KOHATE_API_KEY", "sesame")
    kohate.serve(model, host="0.0.0.0")
    assert hosts == ["127.0.0.1", "0.0.0.0"]


def test_a_model_that_cannot_be_served_is_one_message(cli, tmp_path):
    tiny_filter(tmp_path / "topics", clean_label=None)
    for name, cause in (("topics", "harmless label"), ("missing", "does not exist")):
        status, _, printed = cli("serve", tmp_path / name, "--port", "0")
        assert status == 2 and cause in printed and "Traceback" not in printed


def test_the_command_logs_no_secret_and_stops_in_spite_of_a_stalled_client(model, tmp_path):
    log, scratch = tmp_path / "log", tmp_path / "scratch"
    scratch.mkdir()
    program = "import kohate.cli, kohate.server.guards as g; g.BODY_SECONDS = 2; kohate.cli.main()"
    command = [sys.executable, "-c", program, "serve", model.folder, "--port", "0", "--workers", "2"]
    environment = os.environ | {"KOHATE_API_KEY": "secret", "TMPDIR": str(scratch)}
    route, body = f"{ANALYZE}?key=secret", {"comment": {"text": "secret"}}
    body["requestedAttributes"] = {"TOXICITY": {}}
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream, env=environment) as process:
        try:
            eventually(lambda: "running on" in log.read_text() or process.poll() is not None)
            server = Client(int(re.search(r"127\.0\.0\.1:(\d+)", log.read_text())[1]))
            with (
                closing(server.send(route, b'{"com', **{"Content-Length": "100"})),
                closing(server.send(route, body)) as whole,
            ):
                assert server.health()["workers"] == 2
                process.terminate()
                assert whole.getresponse().status == 200
                process.wait(60)
        finally:
            process.kill()
    assert "secret" not in log.read_text() and "Traceback" not in log.read_text()
    assert not list(scratch.glob("kohate-*"))


def test_serving_imports_nothing_of_training():
    program = (
        "import sys, kohate.server.app, kohate.server.worker as worker, classifier.folder as folder\n"
        "worker._load_and_try(folder.model_folder('starter'))\n"
        "print({'torch', 'transformers', 'datasets', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
