"""What a command wrote, file by file. It tells kohate's files from the user's, and readers when to wait."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from kohate_core.storage.atomic import write_json
from kohate_core.storage.digests import PRIVATE

PUBLISHING, FINISHED = "publishing.json", "finished.json"
# Publishing is a few renames. If it takes longer than this, the command was killed.
PUBLISHING_SECONDS = 3.0


@dataclass
class Record:
    identity: dict[str, Any] = field(default_factory=dict)
    command: str = ""
    code: str = ""
    """The `code_digest` of the kohate that wrote it."""
    files: list[str] = field(default_factory=list)
    """Paths below the folder. Releases up to 0.3.0 listed only its top level, and kept no digests."""
    digests: dict[str, str] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if the record is missing or damaged. The files that it named then count as the user's."""
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            record = cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
        except FileNotFoundError, NotADirectoryError, ValueError, TypeError:
            return None
        record.files = [
            name for name in record.files if name and not Path(name).anchor and ".." not in Path(name).parts
        ]
        return record

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))


def read_whole[T](folder: Path, read: Callable[[], T]) -> T:
    """Call `read` until no command published into `folder` meanwhile, so that it saw one whole result."""
    # The record of a run's `model/` is in the run's folder.
    homes = [folder.resolve() / PRIVATE, folder.resolve().parent / PRIVATE]

    def stamps() -> list[tuple[int, int] | None]:
        return [_stamp(home / name) for home in homes for name in (PUBLISHING, FINISHED)]

    while True:
        deadline, before = time.monotonic() + PUBLISHING_SECONDS, stamps()
        while any(before[::2]) and time.monotonic() < deadline:
            time.sleep(0.01)
            before = stamps()
        try:
            value = read()
        except Exception:
            if stamps() == before:
                raise
        else:
            if stamps() == before:
                return value


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
