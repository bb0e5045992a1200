"""An output folder that is locked, resumable, and never mixed with the results of other inputs."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kohate_core.errors import KohateError
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.digests import PRIVATE, code_digest, digest, digest_path
from kohate_core.storage.folder import COMMANDS, Caller, Folder, Workspace, differences
from kohate_core.storage.inputs import input_paths

__all__ = ["PRIVATE", "Stage", "Workspace", "differences", "digest", "digest_path", "exclusive"]

Migration = Callable[[dict[str, Any]], dict[str, Any]]
_running: ContextVar[Caller | None] = ContextVar("running", default=None)


@contextmanager
def exclusive(lock_file: Path, what: Path) -> Iterator[None]:
    """Hold a lock that the system frees if the process dies."""
    lock = FileLock(lock_file, timeout=0)

    def acquire() -> None:
        try:
            lock.acquire()
        except Timeout:
            raise KohateError(
                f"Another kohate process is writing {what}. Wait for it, or choose another --out."
            ) from None

    on_first_rank(acquire)
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Stage:
    name: str
    identity: Mapping[str, Any]
    """All that the result depends on, besides kohate itself."""
    produce: Callable[[Workspace], dict[str, Any]]
    """Every rank calls it. Stages that it runs belong to this one's command, and spare its inputs."""
    migrate: Migration = dict
    """Turns an identity that an earlier release stored into today's terms."""
    always_runs: bool = False
    """For a stage that only gathers the results of others, as a study does, and so is never up to date."""

    def run(self, out: Path, overwrite: bool, inputs: Iterable[object] = ()) -> dict[str, Any]:
        """Fill `out`, unless it already holds this result. The result gains the `seconds` that it took.

        `overwrite` lets it replace what the same command made from other data, settings or code. It
        never lets it touch one of `inputs` (see `input_paths`), or a file that someone else wrote or
        changed. An earlier result stays in place until the new one is complete.
        """
        outer = _running.get() or Caller(COMMANDS.get(self.name, self.name), [], {code_digest()})
        caller = Caller(outer.command, outer.inputs + input_paths(inputs), outer.codes)
        folder = Folder(self, out, caller, overwrite)
        on_first_rank(folder.check_before_locking)
        with exclusive(out / PRIVATE / "lock", out):
            result, codes = on_first_rank(folder.begin)
            if result is not None:
                return result
            started, token = time.monotonic(), _running.set(Caller(caller.command, caller.inputs, codes))
            try:
                produced = self.produce(folder.space)
            finally:
                _running.reset(token)
            seconds = round(time.monotonic() - started, 1)
            return on_first_rank(lambda: folder.finish({**produced, "seconds": seconds}))
