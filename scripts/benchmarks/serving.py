"""The server's latency for one client, and whether many clients each get their own answers.

python scripts/benchmarks/serving.py [MODEL] [--comments FILE] [--requests 20000] [--clients 32]

It starts `kohate serve` on a free loopback port, and talks to nothing else. Flagged comments cost more,
because of their spans, so the latency is also given for each kind.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import numpy as np

from kohate import Classifier
from kohate_core.corpus import DataSettings, read_table
from kohate_core.storage.bundle import bundled

# Batches of other shapes round differently.
SCORE_TOLERANCE = 0.01
Reply = tuple[dict[str, Any] | None, float]


@contextmanager
def own_server(model: str, workers: int) -> Iterator[int]:
    """The port of a server that lives as long as the block."""
    command = [sys.executable, "-m", "kohate", "serve", model, "--port", "0", "--workers", str(workers)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        environment = os.environ | {"KOHATE_API_KEY": ""}
        with (
            log.open("w") as stream,
            subprocess.Popen(command, stdout=stream, stderr=stream, env=environment) as server,
        ):
            try:
                for _ in range(1500):
                    printed = log.read_text()
                    address = re.search(r"http://127\.0\.0\.1:(\d+)", printed)
                    if address and printed.count("startup complete") >= workers:
                        yield int(address[1])
                        return
                    if server.poll() is not None:
                        break
                    time.sleep(0.2)
                raise SystemExit(f"The server did not start:\n{printed}")
            finally:
                server.terminate()


def one_client(port: int, texts: list[str]) -> list[Reply]:
    """Each text's result, or None if the request failed, and its seconds. Nothing is tried twice."""
    replies: list[Reply] = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for text in texts:
            body, began = json.dumps({"input": text}).encode(), time.perf_counter()
            try:
                connection.request("POST", "/v1/moderations", body, {"Content-Type": "application/json"})
                (result,) = json.load(connection.getresponse())["results"]
            except OSError, HTTPException, KeyError, ValueError:
                connection.close()
                result = None
            replies.append((result, time.perf_counter() - began))
    return replies


def belongs_to(result: dict[str, Any], text: str, scores: np.ndarray) -> bool:
    masked = result["masked"]
    is_same_text = len(masked) == len(text) and all(a in (b, "*") for a, b in zip(masked, text, strict=True))
    return is_same_text and np.allclose(list(result["scores"].values()), scores, atol=SCORE_TOLERANCE)


def print_latency(name: str, seconds: list[float]) -> None:
    if seconds:
        median, tail = np.percentile(seconds, [50, 99]) * 1000
        print(f"{name}: {len(seconds):,} requests, median {median:.1f} ms, 99th percentile {tail:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="starter")
    parser.add_argument("--comments", default=bundled("sample/unlabeled.txt"))
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    comments = read_table(arguments.comments, DataSettings()).texts
    picked = comments.take(np.random.default_rng(0).integers(len(comments), size=arguments.requests).tolist())
    # The number makes each request unique, so that a swapped answer shows in `masked`.
    texts = [f"{comment} {number}" for number, comment in enumerate(picked)]
    expected = dict(zip(texts, Classifier.load(arguments.model).probabilities(texts), strict=True))
    shares = [texts[client :: arguments.clients] for client in range(arguments.clients)]
    with own_server(arguments.model, arguments.workers) as port:
        alone = one_client(port, picked[:1000])
        began = time.perf_counter()
        with ThreadPoolExecutor(arguments.clients) as pool:
            together = list(pool.map(lambda share: one_client(port, share), shares))
        elapsed = time.perf_counter() - began
    print_latency("One client", [seconds for _, seconds in alone])
    for name, flagged in (("  allowed", False), ("  flagged", True)):
        print_latency(name, [seconds for result, seconds in alone if result and result["flagged"] == flagged])
    replies = [
        pair for share, got in zip(shares, together, strict=True) for pair in zip(share, got, strict=True)
    ]
    print_latency(f"{arguments.clients} clients", [seconds for _, (_, seconds) in replies])
    failed = sum(result is None for result, _ in alone) + sum(result is None for _, (result, _) in replies)
    mixed_up = sum(not belongs_to(result, text, expected[text]) for text, (result, _) in replies if result)
    print(f"{len(replies) / elapsed:,.0f} requests a second, {failed} failed, {mixed_up} mixed up")
    sys.exit(bool(failed or mixed_up))


if __name__ == "__main__":
    main()
