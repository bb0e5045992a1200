"""Queues and workers. A request is held inside the model, so that no test depends on timing."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kohate.server import pool
from tests.kohate.server.harness import MODERATIONS, Controlled, eventually, serving


@pytest.fixture
def server(model):
    with serving(Controlled.load(model.folder)) as client:
        yield client


def hold_a_long_post(server, gate):
    connection = server.send(MODERATIONS, {"input": f"wait {gate}".ljust(5_000)})
    eventually(gate.exists)
    return closing(connection)


def waiting(server):
    return sum(map(len, server.service.pool._queues))


def test_short_comments_pass_a_long_post_and_abandoned_ones_are_dropped(server, tmp_path):
    with hold_a_long_post(server, tmp_path / "gate") as held:
        leavers = [server.send(MODERATIONS, {"input": "너 병신 " * 1_000}) for _ in range(8)]
        eventually(lambda: waiting(server) == 8)
        assert not server.judged("안녕")["flagged"] and server.judged("너 병신 " * 40)["flagged"]
        for connection in leavers:
            connection.close()
        eventually(lambda: 'kohate_requests_total{status="499"} 8.0' in server.metrics())
        (tmp_path / "gate").unlink()
        assert held.getresponse().status == 200
    assert "kohate_batch_comments_sum 3.0" in server.metrics() and waiting(server) == 0
    assert (tmp_path / "gate.scored").exists()
    with hold_a_long_post(server, tmp_path / "left"):
        pass
    eventually(lambda: 'kohate_requests_total{status="499"} 9.0' in server.metrics())
    # The worker reads its messages in order, so it knows of the leaving once this is answered.
    server.judged("안녕")
    (tmp_path / "left").unlink()
    assert server.judged("너 병신 " * 100)["flagged"] and not (tmp_path / "left.scored").exists()


def test_waiting_requests_share_a_batch_and_keep_their_own_answers(server, tmp_path):
    requests = [[f"{number}번 {'병신' if number % 2 else '경기'}".ljust(450)] for number in range(4)]
    with hold_a_long_post(server, tmp_path / "gate"), ThreadPoolExecutor(4) as threads:
        replies = threads.map(lambda texts: server.call(MODERATIONS, {"input": texts})[1], requests)
        eventually(lambda: waiting(server) == 4)
        (tmp_path / "gate").unlink()
        found = [[result["masked"] for result in reply["results"]] for reply in replies]
    assert found == [[text.replace("병신", "**") for text in texts] for texts in requests]
    assert "kohate_batch_comments_count 2.0" in server.metrics()


def test_a_full_queue_refuses_only_its_own_kind(server, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "MOST_WAITING", 1)
    post = {"input": "경기 " * 500}
    with hold_a_long_post(server, tmp_path / "gate"), closing(server.send(MODERATIONS, post)):
        eventually(lambda: waiting(server) == 1)
        assert [server.call(MODERATIONS, body)[0] for body in (post, {"input": "안녕"})] == [503, 200]
        (tmp_path / "gate").unlink()


def test_a_failing_model_logs_no_comment_and_the_server_goes_on(server, caplog):
    for text in ("raise 비밀", "crash 비밀"):
        status, reply = server.call(MODERATIONS, {"input": text})
        assert status == 500 and server.judged("병신")["flagged"]
        assert "비밀" not in caplog.text + reply["error"]["message"]
    assert "KeyError" in caplog.text and caplog.text.count("died") == 2


def test_a_killed_worker_loses_no_request_and_comes_back_with_the_last_good_rules(model, tmp_path):
    rules, gate = tmp_path / "rules.csv", tmp_path / "gate"
    rules.write_text("phrase,action\nwait,block\n")
    with serving(Controlled.load(model.folder), rules, workers=2) as server:
        rules.write_text("phrase,action\nwait,blok\n")
        eventually(lambda: server.health()["rules_stale"])
        with hold_a_long_post(server, gate) as held:
            first = {worker.process.pid for worker in server.service.pool.workers}
            for pid in first:
                os.kill(pid, signal.SIGKILL)
            eventually(lambda: len({w.process.pid for w in server.service.pool.workers} - first) == 2)
            eventually(lambda: gate.unlink(missing_ok=True) or "status=" in "".join(server.metrics()))
            assert json.load(held.getresponse())["results"][0]["action"] == "block"
