"""An output folder that is locked, resumable, and never mixed with the results of other inputs."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock, Timeout

from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.settings import flatten
from kohate_core.storage.atomic import remove, write_json

PRIVATE = ".kohate"
# Loaders look for these files first, so they are withdrawn first and published last.
SEALS = ("kohate.json", "config.json", "metrics.json")


@dataclass(frozen=True)
class Workspace:
    draft: Path
    """What the stage writes here is moved into the output folder once the stage has finished."""
    work: Path
    """Checkpoints. They outlive a crash, and are removed at the end."""
    logs: Path
    """Where trackers write."""


def digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def digest_path(path: Path) -> str:
    """A hash of a file, or of the visible files below a folder."""
    hasher = xxhash.xxh3_64()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts):
            with file.open("rb") as stream:
                while block := stream.read(1 << 22):
                    hasher.update(block)
    return hasher.hexdigest()


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    old, new = flatten(stored), flatten(json.loads(json.dumps(wanted, default=str)))
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def refuse_own_input(out: str | Path, *inputs: object) -> None:
    """A model or a table that lies in `out` could be replaced by what is written there."""
    for given in (Path(each).resolve() for each in inputs if isinstance(each, str | Path)):
        at_risk = given.is_dir() or (given.is_file() and given.name == "predictions.csv")
        if at_risk and given.is_relative_to(Path(out).resolve()):
            raise KohateError(
                f"{given} is also an input, and --out {out} could replace it. Choose another --out."
            )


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
    """All that the result depends on."""
    produce: Callable[[Workspace], dict[str, Any]]
    """Every rank calls it."""

    def run(self, out: Path, overwrite: bool, inputs: Iterable[object] = ()) -> dict[str, Any]:
        """Fill `out`, unless it already holds this result. The result gains the `seconds` that it took.

        An earlier result stays in place until the new one is complete, and other files are left alone.
        """
        refuse_own_input(out, *inputs)
        folder = _Folder(out, json.loads(json.dumps({"stage": self.name, **self.identity}, default=str)))
        on_first_rank(lambda: folder.check(overwrite))
        with exclusive(out / PRIVATE / "lock", out):
            result = on_first_rank(folder.begin)
            if result is not None:
                log.info("%s is up to date.", out)
                return result
            started = time.monotonic()
            produced = self.produce(folder.space)
            seconds = round(time.monotonic() - started, 1)
            return on_first_rank(lambda: folder.publish({**produced, "seconds": seconds}))


class _Folder:
    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        self.out, self.identity = out, identity
        self.private = out / PRIVATE
        self.space = Workspace(self.private / "draft", self.private / "work", out / "logs")
        self.started, self.finished = self.private / "started.json", self.private / "finished.json"

    def _read(self, record: Path) -> dict[str, Any]:
        return json.loads(record.read_text(encoding="utf-8")) if record.exists() else {}

    def check(self, overwrite: bool) -> None:
        if self.out.exists() and not self.out.is_dir():
            raise KohateError(f"{self.out} is a file, but --out must be a folder here.")
        if overwrite:
            return
        finished, started = self._read(self.finished), self._read(self.started)
        known = [record["identity"] for record in (started, finished) if record]
        visible = [path for path in self.out.glob("*") if path.name[0] != "." and path != self.space.logs]
        if self.identity in known:
            return
        # A start that failed before it saved anything leaves nothing to protect.
        if known and (visible or any(self.space.work.glob("*"))):
            changed = ", ".join(differences(known[0], self.identity)[:5])
            cause = f"holds work from other data or settings ({changed})"
        elif visible:
            cause = "is not empty"
        else:
            return
        raise KohateError(f"{self.out} {cause}. Choose another --out, or pass --overwrite.")

    def begin(self) -> dict[str, Any] | None:
        """The finished result, or None once the workspace is ready."""
        finished = self._read(self.finished)
        if finished.get("identity") == self.identity and all(
            (self.out / name).exists() for name in finished["files"]
        ):
            return finished["result"]
        if self._read(self.started).get("identity") != self.identity:
            remove(self.space.work)
            write_json(self.started, {"identity": self.identity})
        remove(self.space.draft)
        self.space.draft.mkdir()
        self.space.work.mkdir(exist_ok=True)
        return None

    def publish(self, result: dict[str, Any]) -> dict[str, Any]:
        names = sorted((path.name for path in self.space.draft.iterdir()), key=lambda name: name in SEALS)
        stale = [*names, *self._read(self.finished).get("files", [])]
        write_json(self.finished, {"identity": {}, "files": stale})
        for name in sorted(stale, key=lambda name: name not in SEALS):
            remove(self.out / Path(name).name)
        for name in names:
            (self.space.draft / name).replace(self.out / name)
        write_json(self.finished, {"identity": self.identity, "files": names, "result": result})
        for leftover in (self.space.work, self.space.draft, self.started):
            remove(leftover)
        return result
