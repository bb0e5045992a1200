"""`serve`: a model behind OpenAI's moderation route."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

from classifier.model import Classifier
from kohate_core.errors import KohateError

KEY_VARIABLE = "KOHATE_API_KEY"
WORKER_VARIABLE = "KOHATE_WORKER"


def serve(
    model: str | Path | Classifier,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    rules: str | Path | None = None,
) -> None:
    """Answer `POST /v1/moderations` until interrupted.

    `model` is a folder, `starter` or a loaded model. A `host` other than loopback needs a key, in the
    environment variable `KOHATE_API_KEY`. `port` 0 takes a free one. Each of the `workers` is a process with
    its own copy of the model. `rules` names a file of phrases, which is read again whenever it changes.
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
    import uvicorn

    from kohate.server.app import create_app

    classifier = Classifier.open(model)
    # Made here even for several workers, so that a bad model or rules file is one clear message.
    app = create_app(classifier, rules, key)
    # The access log is off, because a careless client may put a comment in the address.
    if workers == 1:
        uvicorn.run(app, host=host, port=port, access_log=False, workers=1)
        return
    worker = {
        "model": str(classifier.folder),
        "precision": classifier.precision,
        "rules": rules and str(rules),
    }
    with (
        tempfile.TemporaryDirectory(prefix="kohate-metrics-") as metrics,
        _environment(
            {
                WORKER_VARIABLE: json.dumps(worker),
                # Workers count in files there, so that whichever is asked reports for all.
                "PROMETHEUS_MULTIPROC_DIR": metrics,
                "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS")
                or str(max(1, (os.cpu_count() or 1) // workers)),
            }
        ),
    ):
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            access_log=False,
            workers=workers,
            # Importing torch on a busy machine outlasts the default, after which a worker is killed.
            timeout_worker_healthcheck=120,
        )


def worker_app() -> object:
    """uvicorn starts each worker as a new process, which is told what to serve through its environment."""
    from kohate.server.app import create_app

    worker = json.loads(os.environ[WORKER_VARIABLE])
    classifier = Classifier.load(worker["model"], worker["precision"])
    return create_app(classifier, worker["rules"], os.environ.get(KEY_VARIABLE, "").strip())


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
