"""A load test: whether the server loses a request, grows or slows while its model and rules are swapped.

python scripts/benchmarks/serving.py [MODEL] [--seconds 30] [--comments FILE] [--workers 1]

It starts `kohate serve` on a free loopback port, and talks to nothing else. It finds the highest rate, with
32 clients that send short comments without a pause. Then short comments arrive at random at half of that
rate, however slowly they are answered. Meanwhile the model and the rules are swapped every 5 seconds, a long
post arrives every 2, and so does a client that sends one and leaves. It fails if a request is lost.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from kohate import Classifier
from kohate_core.corpus import DataSettings, read_table
from kohate_core.storage.atomic import write_text
from kohate_core.storage.bundle import bundled

CLIENTS, SWAP_SECONDS, POST_SECONDS, TIMEOUT_SECONDS = 32, 5, 2, 60
SHORT_CHARACTERS, POST_CHARACTERS, RULES = 100, 5_000, 1_000


@contextmanager
def own_server(folder: Path, workers: int) -> Iterator[tuple[int, psutil.Process]]:
    """The port and the process of a server that lives as long as the block."""
    command = [sys.executable, "-m", "kohate", "serve", str(folder / "live"), "--port", "0"]
    command += ["--rules", str(folder / "rules.csv"), "--workers", str(workers)]
    log, environment = folder / "log", os.environ | {"KOHATE_API_KEY": ""}
    with log.open("w") as stream, subprocess.Popen(command, stderr=stream, env=environment) as server:
        try:
            deadline = time.monotonic() + 300
            while not (address := re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text())):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.2)
            yield int(address[1]), psutil.Process(server.pid)
        finally:
            server.terminate()


def save_two_versions(name: str, folder: Path) -> None:
    """They differ in temperature. The server loads each from the start, as it would any other model."""
    model = Classifier.load(name)
    for number in range(2):
        model.copy_to(folder / f"model-{number}")
        model.policy = model.policy.model_copy(update={"temperature": model.policy.temperature * 1.001})


def swap(folder: Path, number: int) -> None:
    (folder / "next").symlink_to(f"model-{number % 2}")
    (folder / "next").replace(folder / "live")
    rules = "".join(f"뿌꾸{number}빵{rule},block\n" for rule in range(RULES))
    write_text(folder / "rules.csv", f"phrase,action\n{rules}")


def megabytes(server: psutil.Process) -> float:
    total = 0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


class Client:
    """HTTP on bare sockets, since a client library would take much of the cores that the server needs."""

    def __init__(self, port: int) -> None:
        self.port, self.lost = port, 0
        self._idle: list[tuple[float, asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def _send(self, text: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        # The server closes a connection that is idle for 5 seconds.
        while self._idle and self._idle[0][0] < time.monotonic() - 2:
            self._idle.pop(0)[2].close()
        streams = (
            self._idle.pop()[1:] if self._idle else await asyncio.open_connection("127.0.0.1", self.port)
        )
        body = json.dumps({"input": text}).encode()
        head = "POST /v1/moderations HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        streams[1].write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        return streams

    async def ask(self, text: str) -> None:
        """A request is lost unless it gets its own answer. Nothing is tried twice."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                reader, writer = await self._send(text)
                head = await reader.readuntil(b"\r\n\r\n")
                length = int(head.lower().partition(b"content-length:")[2].split()[0])
                reply: dict[str, Any] = json.loads(await reader.readexactly(length))
            self._idle.append((time.monotonic(), reader, writer))
            masked = reply["results"][0]["masked"]
            self.lost += not all(got in (sent, "*") for got, sent in zip(masked, text, strict=True))
        except OSError, EOFError, LookupError, ValueError:
            self.lost += 1

    async def ask_and_leave(self, text: str) -> None:
        _, writer = await self._send(text)
        await asyncio.sleep(0.05)
        writer.close()


async def highest_rate(client: Client, comments: list[str], seconds: float) -> float:
    began, answered = time.monotonic(), 0

    async def keep_asking() -> None:
        nonlocal answered
        while time.monotonic() < began + seconds:
            await client.ask(random.choice(comments))
            answered += 1

    await asyncio.gather(*(keep_asking() for _ in range(CLIENTS)))
    return answered / (time.monotonic() - began)


async def load_test(
    folder: Path, port: int, server: psutil.Process, comments: list[str], seconds: int
) -> int:
    """Print the figures, and return the number of lost requests."""
    client = Client(port)
    rate = await highest_rate(client, comments, min(10, seconds / 3))
    print(f"Highest rate: {rate:,.0f} requests a second. Now {seconds} s at half of it.", flush=True)
    short: list[float] = []
    long: list[float] = []
    memory: list[float] = []
    began = time.monotonic()

    async def timed(text: str, due: float, latencies: list[float]) -> None:
        await client.ask(text)
        # From when it was due, so that a stall counts against every request that it delays.
        latencies.append(time.monotonic() - due)

    async def disturb() -> None:
        for second in range(1, seconds + 1):
            await asyncio.sleep(began + second - time.monotonic())
            memory.append(await asyncio.to_thread(megabytes, server))
            if second % SWAP_SECONDS == 0:
                swap(folder, second // SWAP_SECONDS)
            if second % POST_SECONDS == 0:
                posts = [" ".join(random.choices(comments, k=1_000))[:POST_CHARACTERS] for _ in range(2)]
                tasks.create_task(timed(posts[0], time.monotonic(), long))
                tasks.create_task(client.ask_and_leave(posts[1]))

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(disturb())
        due = began
        while (due := due + random.expovariate(rate / 2)) < began + seconds:
            await asyncio.sleep(due - time.monotonic())
            tasks.create_task(timed(random.choice(comments), due, short))
    for name, latencies in (("Short comments", short), ("Long posts", long)):
        median, tail = np.percentile(latencies, [50, 99]) * 1000
        print(f"{name}: {len(latencies):,}, median {median:,.1f} ms, 99th percentile {tail:,.1f} ms")
    fifths = np.array_split(memory, 5)
    print("Median MB in each fifth of the test:", *(f"{np.median(part):,.0f}" for part in fifths))
    print(f"Peak, with two models loaded: {max(memory):,.0f} MB")
    print(f"Models that took over: {(folder / 'log').read_text().count('Serving model') - 1}")
    print(f"Lost requests: {client.lost}")
    return client.lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="starter")
    parser.add_argument("--comments", default=bundled("sample/unlabeled.txt"))
    parser.add_argument("--seconds", type=int, default=30, choices=range(10, 3601), metavar="10..3600")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    random.seed(0)
    texts = read_table(arguments.comments, DataSettings()).texts
    comments = [text for text in texts if 0 < len(text) <= SHORT_CHARACTERS]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_two_versions(arguments.model, folder)
        swap(folder, 0)
        with own_server(folder, arguments.workers) as (port, server):
            lost = asyncio.run(load_test(folder, port, server, comments, arguments.seconds))
    sys.exit(bool(lost))


if __name__ == "__main__":
    main()
