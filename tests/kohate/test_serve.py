"""Each test talks to a server of its own, on a free loopback port."""

import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import openai
import pytest
import uvicorn
from openai.types import ModerationCreateResponse

import kohate
from kohate import KohateError
from kohate.server.app import create_app
from tests.tiny_filter import keyword_filter, tiny_filter

ROUTE = "/v1/moderations"


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def serving(*arguments):
    server = uvicorn.Server(uvicorn.Config(create_app(*arguments), "127.0.0.1", 0, log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield server.servers[0].sockets[0].getsockname()[1]
    finally:
        server.should_exit = True
        thread.join()


def call(port, path, body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        body = json.dumps(body) if isinstance(body, dict) else body
        headers["Content-Type"] = "application/json"
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def judged(port, text):
    return json.loads(call(port, ROUTE, {"input": text})[1])["results"][0]


def client(port, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=key, http_client=direct)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_filter(tmp_path_factory.mktemp("filter"), labels=("hate", "clean"))


@pytest.fixture(scope="module")
def port(model):
    with serving(model) as port:
        yield port


def test_the_openai_client_gets_what_python_gets(model, port):
    texts = ["오늘 날씨가 좋네요", "🫠 너 멍1청아", ""]
    raw = client(port).moderations.with_raw_response.create(input=texts, model="omni-moderation-latest")
    ModerationCreateResponse.model_validate_json(raw.text, strict=True)
    results = raw.parse().results
    assert [result.flagged for result in results] == [False, True, False]
    for result, answer in zip(results, model.predict(texts, explain=True, mask=True), strict=True):
        assert result.model_extra == {**answer.as_row(), "rules": []}
        assert result.categories.harassment == result.categories.hate == result.flagged
        assert result.category_scores.hate == answer.scores["hate"]
        assert not result.categories.violence and result.category_applied_input_types.violence == []


def test_text_parts_are_one_comment_and_images_are_refused(port):
    parts = [{"type": "text", "text": text} for text in ("좋네요", "너 병신")]
    (result,) = client(port).moderations.create(input=parts).results
    assert result.masked == "좋네요\n너 **"
    with pytest.raises(openai.BadRequestError, match="Images"):
        client(port).moderations.create(input=[{"type": "image_url", "image_url": {"url": "data:,"}}])


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{not json", 400),
        (b'{"input": "\xff"}', 400),
        ({"input": 7}, 400),
        ({"input": ["a", None]}, 400),
        ({"input": "\ud800"}, 400),
        ({"input": "가" * 100_001}, 413),
        ({"input": ["가" * 60_000] * 2}, 413),
        ({"input": [""] * 1001}, 413),
    ],
    ids=range(8),
)
def test_a_bad_request_gets_an_error_in_openais_shape(port, body, status):
    found, text = call(port, ROUTE, body)
    assert found == status and json.loads(text)["error"]["type"] == "invalid_request_error"


def test_an_oversized_body_is_refused_before_it_is_sent(port):
    assert call(port, ROUTE, b"", **{"Content-Length": "50000000"})[0] == 413


def test_health_docs_and_metrics(model):
    with serving(model) as port:
        call(port, ROUTE, {"input": ["너 병신", "좋네요", "경기"]})
        call(port, ROUTE, {"input": 7})
        assert json.loads(call(port, "/health")[1])["status"] == "ok" and call(port, "/docs")[0] == 200
        assert ROUTE in json.loads(call(port, "/openapi.json")[1])["paths"]
        assert {
            'kohate_comments_total{action="allow"} 2.0',
            'kohate_comments_total{action="review"} 1.0',
            'kohate_requests_total{status="200"} 1.0',
            'kohate_requests_total{status="400"} 1.0',
        } < set(call(port, "/metrics")[1].splitlines())


def test_concurrent_requests_share_batches_and_keep_their_own_answers(tmp_path):
    model, sizes = keyword_filter(tmp_path), []
    predict = model.predict

    def slow_predict(texts, **options):
        sizes.append(len(texts))
        time.sleep(0.05)
        return predict(texts, **options)

    requests = [[f"{number}번 {'병신' if number % 3 else '경기'}"] * (1 + number % 2) for number in range(96)]
    with serving(model) as port, ThreadPoolExecutor(16) as pool:
        model.predict = slow_predict
        replies = list(pool.map(lambda texts: call(port, ROUTE, {"input": texts})[1], requests))
    found = [[result["masked"] for result in json.loads(reply)["results"]] for reply in replies]
    assert found == [[text.replace("병신", "**") for text in texts] for texts in requests]
    assert len(sizes) < len(requests)


def test_changed_rules_take_effect_and_broken_ones_do_not(model, tmp_path):
    rules = tmp_path / "rules.csv"

    def is_stale():
        return json.loads(call(port, "/health")[1])["rules_stale"]

    rules.write_text("phrase,action\n경기,review\n", encoding="utf-8")
    with serving(model, rules) as port:
        assert judged(port, "오늘 경기")["action"] == "review"
        for spoil in (lambda: rules.write_text("phrase,action\na,blok\n"), rules.unlink):
            rules.write_text("phrase,action\n경기,block\n", encoding="utf-8")
            eventually(lambda: judged(port, "오늘 경기")["action"] == "block" and not is_stale())
            spoil()
            eventually(is_stale)
            assert judged(port, "오늘 경기")["rules"] == [
                {"phrase": "경기", "action": "block", "start": 3, "end": 5}
            ]
            assert "kohate_rules_stale 1.0" in call(port, "/metrics")[1]


def test_a_key_guards_the_model_and_the_metrics(model):
    with serving(model, None, "sesame") as port:
        assert client(port, "sesame").moderations.create(input="너 병신").results[0].flagged
        with pytest.raises(openai.AuthenticationError):
            client(port, "wrong").moderations.create(input="너 병신")
        assert [call(port, path)[0] for path in ("/metrics", "/health")] == [401, 200]


def test_any_address_but_loopback_needs_a_key(model, monkeypatch):
    hosts = []
    monkeypatch.setattr(uvicorn, "run", lambda app, host, **_: hosts.append(host))
    monkeypatch.delenv("KOHATE_API_KEY", raising=False)
    for host in ("0.0.0.0", "::", "", "filter.invalid"):
        with pytest.raises(KohateError, match="KOHATE_API_KEY"):
            kohate.serve(model, host=host)
    kohate.serve(model)
    monkeypatch.setenv("KOHATE_API_KEY", "sesame")
    kohate.serve(model, host="0.0.0.0")
    assert hosts == ["127.0.0.1", "0.0.0.0"]


def test_a_failing_model_logs_no_comment_and_the_server_goes_on(tmp_path, caplog):
    model = keyword_filter(tmp_path)
    with serving(model) as port:
        model.predict = lambda texts, **_: {}[texts[0]]
        status, body = call(port, ROUTE, {"input": "비밀 댓글"})
        del model.predict
        assert status == 500 and judged(port, "병신")["flagged"]
    assert "KeyError" in caplog.text and "비밀" not in caplog.text + body


def test_the_command_serves_from_two_workers_and_logs_no_comment(model, tmp_path, monkeypatch):
    monkeypatch.delenv("KOHATE_API_KEY", raising=False)
    log = tmp_path / "log"
    command = [sys.executable, "-m", "kohate", "serve", model.folder, "--port", "0", "--workers", "2"]
    with log.open("w") as stream, subprocess.Popen(command, stdout=stream, stderr=stream) as server:
        try:
            eventually(lambda: log.read_text().count("startup complete") == 2 or server.poll() is not None)
            port = int(re.search(r"127\.0\.0\.1:(\d+)", log.read_text())[1])
            with ThreadPoolExecutor(8) as pool:
                statuses = pool.map(
                    lambda _: call(port, f"{ROUTE}?q=secret", {"input": "secret"})[0], range(40)
                )
            assert set(statuses) == {200}
            assert 'kohate_requests_total{status="200"} 40.0' in call(port, "/metrics")[1]
        finally:
            server.terminate()
    assert "secret" not in log.read_text()
