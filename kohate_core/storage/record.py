"""What a command wrote into a folder, file by file, so that it never removes anything else."""

import json
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any, Self

from kohate_core.runtime.progress import log
from kohate_core.storage.atomic import write_json
from kohate_core.storage.digests import PRIVATE, digest_path

# Loaders look for these files first, so they are withdrawn first and published last.
SEALS = ("kohate.json", "config.json", "metrics.json")
# Copying a folder gives its files new dates, a moment apart and in no fixed order.
COPYING_SECONDS = 5


@dataclass
class Record:
    identity: dict[str, Any]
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
        except FileNotFoundError, ValueError, TypeError:
            return None
        record.files = [
            name for name in record.files if name and not Path(name).anchor and ".." not in Path(name).parts
        ]
        return record

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))


def digests_of(folder: Path) -> dict[str, str]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {file.relative_to(folder).as_posix(): digest_path(file) for file in files}


def seals_last(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: (name in SEALS, PurePosixPath(name).name in SEALS))


def obstacle(out: Path, name: str) -> Path | None:
    """What stands at `name`, or else a file or a link that stands where one of its folders should be."""
    for folder in reversed(PurePosixPath(name).parents[:-1]):
        if (path := out / folder).is_symlink() or path.is_file():
            return path
    return path if (path := out / name).is_symlink() or path.exists() else None


class Survey:
    """The files of a record, sorted by what has become of them."""

    def __init__(self, out: Path, record_file: Path) -> None:
        self.out, self.record = out, Record.read(record_file)
        self.intact: list[str] = []
        self.changed: list[str] = []
        self.missing: list[str] = []
        self.unproven: list[str] = []
        """Files with no digest. They look untouched, but a date is no proof."""
        for name in self.record.files if self.record else ():
            self._sort(name, record_file.stat().st_mtime)

    def _sort(self, name: str, written: float) -> None:
        path, found = self.out / name, obstacle(self.out, name)
        digest = self.record.digests.get(name) if self.record else None
        if found is None:
            self.missing.append(name)
        elif found != path or path.is_symlink():
            self.changed.append(name)
        elif digest:
            (self.intact if path.is_file() and digest_path(path) == digest else self.changed).append(name)
        elif path.is_file():
            (self.changed if path.stat().st_mtime > written + COPYING_SECONDS else self.unproven).append(name)

    def claim_from_folders(self, names: list[str], record_file: Path) -> None:
        """Where the record names a whole folder, only the files that a new result also has are its own."""
        listed = self.record.files if self.record else []
        for name in names:
            if name not in listed and PurePosixPath(name).parts[0] in listed:
                self._sort(name, record_file.stat().st_mtime)

    def withdraw(self) -> None:
        """Delete the intact files, and set the unproven ones aside."""
        for name in reversed(seals_last(self.intact)):
            (self.out / name).unlink()
            for folder in PurePosixPath(name).parents[:-1]:
                with suppress(OSError):
                    (self.out / folder).rmdir()
        if self.unproven:
            aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=self.out / PRIVATE))
            log.warning(f"The files that an earlier release wrote in {self.out} are now in {aside}.")
            for name in reversed(seals_last(self.unproven)):
                move(self.out / name, aside / name)


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
