"""Servers for tests. Each is the test's own, on a free loopback port."""

import asyncio
import json
import os
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import openai
import uvicorn

from classifier.model import Classifier
from kohate.server.app import create_app
from kohate.server.service import Service
from tests.kohate.scripted import Categorised

MODERATIONS, ANALYZE = "/v1/moderations", "/v1alpha1/comments:analyze"


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Client:
    def __init__(self, port):
        self.port, self.address = port, f"http://127.0.0.1:{port}"

    def send(self, path, body=None, **headers):
        """The connection, on which the response has yet to be read."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, body, headers)
        return connection

    def call(self, path, body=None, **headers):
        with closing(self.send(path, body, **headers)) as connection:
            response = connection.getresponse()
            text = response.read().decode()
            return response.status, json.loads(text) if text.startswith("{") else text

    def judged(self, text):
        return self.call(MODERATIONS, {"input": text})[1]["results"][0]

    def health(self):
        return self.call("/health")[1]

    def metrics(self):
        return set(self.call("/metrics")[1].splitlines())

    def openai(self, key="unused"):
        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(base_url=f"{self.address}/v1", api_key=key, http_client=direct, max_retries=0)


@contextmanager
def serving(model, rules=None, key="", workers=1):
    service = Service(model, rules, workers)
    server = uvicorn.Server(uvicorn.Config(create_app(service, key), "127.0.0.1", 0, log_config=None))

    async def run():
        await service.start()
        await server.serve()

    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        eventually(lambda: server.started or not thread.is_alive())
        client = Client(server.servers[0].sockets[0].getsockname()[1])
        client.service = service
        yield client
    finally:
        server.should_exit = True
        thread.join()


class Controlled(Classifier):
    """A comment `wait PATH` makes the file PATH, and once that is gone, is scored and makes PATH.scored.

    The comments `raise` and `crash` do as they say.
    """

    def predict(self, texts, **options):
        finished = []
        for text in texts:
            command, _, argument = text.strip().partition(" ")
            if command == "wait":
                Path(argument).touch()
                eventually(lambda path=Path(argument): not path.exists())
                finished.append(Path(f"{argument}.scored"))
            elif command == "raise":
                raise KeyError(text)
            elif command == "crash":
                os._exit(1)
        predictions = super().predict(texts, **options)
        for path in finished:
            path.touch()
        return predictions


class Lenient(Categorised):
    """Spans are found by scoring parts of a comment, so here any part that has `bad` is abusive."""

    def outputs(self, texts):
        return super().outputs([f"{text} {4 if 'bad' in text else -4}" for text in texts])
