"""`serve`: a model behind OpenAI's moderation API and Google's Perspective API."""

import asyncio
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

from classifier.model import Classifier
from kohate_core.errors import KohateError

KEY_VARIABLE = "KOHATE_API_KEY"


def serve(
    model: str | Path | Classifier,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    rules: str | Path | None = None,
) -> None:
    """Answer `POST /v1/moderations` and `POST /v1alpha1/comments:analyze` until interrupted.

    `model` is a folder, `starter` or a loaded model. A `host` other than loopback needs a key, in the
    environment variable `KOHATE_API_KEY`. `port` 0 takes a free one. Each of the `workers` is a process with
    its own copy of the model. `rules` names a file of phrases. That file and the model's folder are read
    again whenever they change.
    """
    if missing := [name for name in ("fastapi", "uvicorn", "prometheus_client") if not find_spec(name)]:
        raise KohateError(
            f"Serving needs {', '.join(missing)}. Install kohate's `serve` extra: pip install '.[serve]'"
        )
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not _is_loopback(host):
        raise KohateError(
            f"Other machines can reach '{host}', so the server needs a key. Put a long random one in the "
            f"environment variable {KEY_VARIABLE}, and give it to clients as their API key."
        )
    if workers < 1:
        raise KohateError(f"The server needs at least one worker, not {workers}.")
    from kohate.server.app import run
    from kohate.server.messages import SWITCH_SECONDS
    from kohate.server.service import Service

    # Rules are read on a thread, beside the one that answers requests.
    sys.setswitchinterval(SWITCH_SECONDS)
    with suppress(KeyboardInterrupt):
        asyncio.run(run(Service(model, rules, workers), key, host, port))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
