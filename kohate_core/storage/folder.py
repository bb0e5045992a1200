"""An output folder. Its one rule: a command replaces only what it wrote and nobody has changed since."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.atomic import remove
from kohate_core.storage.digests import PRIVATE, contents, digest_path
from kohate_core.storage.inputs import also_an_input, refuse_inputs
from kohate_core.storage.record import FINISHED, PUBLISHING, Record

PREVIOUS = "previous"
"""The folder, inside the output, that holds the model which the last result replaced."""
MANIFEST = "kohate.json"
# Loaders look for these files first, so they are removed first and published last.
MANIFESTS = (MANIFEST, "config.json", "metrics.json")
# Stages, and so stored records, whose name is not that of their command.
COMMANDS = {"vectors": "embed"} | dict.fromkeys(["linear", "textcnn", "plm", "teacher"], "train")


class FileStatus(NamedTuple):
    """The files of a record, sorted by what has become of them."""

    intact: list[str]
    changed: list[str]
    missing: list[str]


class OutputFolder:
    """A result is written in `draft`, and then moved in. Every rank locks, and the first does the rest."""

    def __init__(self, path: Path, command: str, inputs: list[Path], model: str | None = None) -> None:
        """`model` is the place in the folder of a model that is kept as `PREVIOUS` when it is replaced."""
        self.path, self.command, self.inputs, self.model = path, command, inputs, model
        self.folder, self.private = self._places()
        self.draft, self.work, self.logs = self.private / "draft", self.private / "work", path / "logs"
        self.started, self.drafted = self.private / "started.json", self.private / "drafted.json"
        self.publishing, self.finished = self.private / PUBLISHING, self.private / FINISHED

    def _places(self) -> tuple[Path, Path]:
        """The folder that holds the result's files, and the hidden one that holds its records."""
        return self.path, self.path / PRIVATE

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold a lock that the system frees if the process dies."""
        lock = FileLock(self.private / "lock", timeout=0)

        def acquire() -> None:
            try:
                lock.acquire()
            except Timeout:
                raise KohateError(
                    f"Another kohate process is writing {self.path}. Wait for it, or choose another --out."
                ) from None
            if Record.read(self.publishing):
                self._move_in()  # The last command was killed half-way through this.

        try:
            on_first_rank(acquire)
            yield
        finally:
            lock.release()

    def record(self) -> Record | None:
        return Record.read(self.finished)

    def status(self) -> FileStatus:
        found, record = FileStatus([], [], []), self.record() or Record()
        for name in filter(record.digests.__contains__, record.files):
            if self._obstacle(name) is None:
                found.missing.append(name)
            elif self._is_plain_file(name) and digest_path(self.folder / name) == record.digests[name]:
                found.intact.append(name)
            else:
                found.changed.append(name)
        return found

    def is_occupied(self) -> bool:
        return any(path.name[0] != "." and path != self.logs for path in self.path.glob("*"))

    def check(self, keep_changes: bool = False) -> None:
        """Refuse, before any work, what not even --overwrite may replace."""
        record = self.record() or Record()
        self._check_place(record.files)
        if any(map(self._obstacle, record.files)):
            self.refuse_other_command(record)
        if keep_changes:
            return
        if changed := self.status().changed:
            raise KohateError(
                f"Changed since kohate wrote it: {self.paths(changed)}. "
                "A new result would replace that, so move or delete it, or choose another --out."
            )
        if names := self._model_files():
            previous = self._previous()
            previous.check()
            previous._refuse_obstacles(names, previous.status().intact)

    def _check_place(self, names: list[str]) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise KohateError(f"{self.path} is a file, but this command writes a folder there.")
        for path in self.inputs:
            if path.is_dir() and path.is_relative_to(self.path.resolve()):
                raise also_an_input(path)
        tops = {Path(name).parts[0] for name in names}
        refuse_inputs([self.path / name for name in {PRIVATE, *tops, *names}], self.inputs)

    def refuse_other_command(self, record: Record) -> None:
        # Records of 0.3.0 name only the stage, and `run` and `study` may have run any stage.
        stage = record.identity.get("stage", self.command)
        is_inner = self.command in ("run", "study") and self.path.name.startswith(stage)
        name = record.command or (self.command if is_inner else stage)
        if (command := COMMANDS.get(name, name)) != self.command:
            raise KohateError(
                f"{self.path} holds the work of `kohate {command}`, and --overwrite replaces only what "
                f"`kohate {self.command}` wrote. Choose another --out."
            )

    def new_draft(self) -> None:
        remove(self.drafted)
        remove(self.draft)
        # Nobody else may read it, since the file that it will replace may be private.
        self.draft.mkdir(mode=0o700)

    def draft_digests(self) -> dict[str, str]:
        files = (path for path in sorted(self.draft.rglob("*")) if path.is_file())
        return {file.relative_to(self.draft).as_posix(): digest_path(file) for file in files}

    def finish_draft(self, record: Record) -> None:
        """Record the draft as complete, so that a refusal to publish it costs no work."""
        digests = self.draft_digests()
        replace(record, command=self.command, files=list(digests), digests=digests).write(self.drafted)

    def publish(self, keep_changes: bool = False) -> None:
        """Replace the last result with the draft. With `keep_changes`, edited files stay as they are."""
        # Training may have taken hours, so the folder is looked at anew.
        new, found = Record.read(self.drafted) or Record(), self.status()
        kept = found.changed if keep_changes else []
        names = [name for name in new.files if name not in kept]
        self._check_place(new.files)
        self._refuse_obstacles(names, found.intact + self._unverified(names))
        self._keep_previous(new)
        for name in kept:
            remove(self.draft / name)
        for name in filter(self._is_plain_file, names):
            _copy_permissions(self.folder / name, self.draft / name)
        self.drafted.replace(self.publishing)
        self._move_in()
        self.warn_of_changes(kept)

    def _move_in(self) -> None:
        """Safe to repeat after a kill at any point. `read_whole` waits for it."""
        old, new = self.record() or Record(), Record.read(self.publishing) or Record()
        waiting = [name for name in new.files if (self.draft / name).exists()]
        done = set(new.files).difference(waiting)
        outgoing = [name for name in self.status().intact if name not in done]
        unverified = [name for name in self._unverified(waiting) if name not in done]
        self._refuse_obstacles(waiting, outgoing + unverified)
        # Where one file differs, as with new thresholds, its rename replaces the whole result at once.
        same = {name for name in outgoing if old.digests[name] == new.digests.get(name)}
        is_one_rename = len({*outgoing, *waiting} - same) <= 1
        for name in reversed(_manifests_last(outgoing)):
            if not (is_one_rename and name in waiting):
                (self.folder / name).unlink()
        if unverified:
            self._set_aside(unverified)
        for name in _manifests_last(waiting):
            _move(self.draft / name, self.folder / name)
        for name in outgoing:
            for folder in PurePosixPath(name).parents[:-1]:
                with suppress(OSError):
                    (self.folder / folder).rmdir()
        self.publishing.replace(self.finished)
        for leftover in (self.work, self.draft, self.started):
            remove(leftover)

    def warn_of_changes(self, names: list[str]) -> None:
        if names:
            log.warning(
                f"Changed since kohate wrote it, and left as it is: {self.paths(names)}. "
                "To have it written again, move it away and repeat the command."
            )

    def paths(self, names: Iterable[str]) -> str:
        return first_few(self.folder / name for name in names)

    def _obstacle(self, name: str) -> Path | None:
        """What stands at `name`, or else a file or a link that stands where one of its folders should be."""
        for folder in reversed(PurePosixPath(name).parents[:-1]):
            if (path := self.folder / folder).is_symlink() or path.is_file():
                return path
        return path if (path := self.folder / name).exists(follow_symlinks=False) else None

    def _is_plain_file(self, name: str) -> bool:
        return self._obstacle(name) == (path := self.folder / name) and path.is_file(follow_symlinks=False)

    def _refuse_obstacles(self, names: list[str], ours: list[str]) -> None:
        if taken := [path for name in names if name not in ours and (path := self._obstacle(name))]:
            raise KohateError(
                f"`kohate {self.command}` would replace what it did not write: {first_few(taken)}. "
                "Move that away and repeat the command, or choose another --out."
            )

    def _unverified(self, names: list[str]) -> list[str]:
        """Files in the way of `names` that a record of 0.3.0 covers. They may have been edited."""
        old = self.record() or Record()
        covered = [name for name in dict.fromkeys(old.files + names) if Path(name).parts[0] in old.files]
        return [] if old.digests else list(filter(self._is_plain_file, covered))

    def _set_aside(self, names: list[str]) -> None:
        aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=self.private))
        log.warning(f"The files that an earlier release wrote in {self.path} are now in {aside}.")
        for name in reversed(_manifests_last(names)):
            _move(self.folder / name, aside / name)

    def _previous(self) -> OutputFolder:
        return OutputFolder(self.path / PREVIOUS, self.command, self.inputs)

    def _model_files(self) -> list[str]:
        """The files of the model that is in place, relative to its folder. None unless it is whole."""
        if self.model is None:
            return []
        home, old = self.path / self.model, self.record() or Record()
        paths = [self.path / name for name in old.files if (self.path / name).is_relative_to(home)]
        if not all(map(Path.exists, paths)):
            return []
        names = [file.relative_to(home).as_posix() for path in paths for file in contents(path)]
        return names if MANIFEST in names else []

    def _keep_previous(self, new: Record) -> None:
        names, place = self._model_files(), PurePosixPath(self.model or "")
        home = self.path / place
        if all(digest_path(home / name) == new.digests.get(str(place / name)) for name in names):
            return
        previous = self._previous()
        with previous.locked():
            previous.check()
            previous.new_draft()
            _copy_permissions(home, previous.path)
            for name in names:
                (previous.draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(home / name, previous.draft / name)
            previous.finish_draft(Record({"stage": PREVIOUS}))
            previous.publish()


def as_stored(identity: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(identity, default=str))


def first_few(items: Iterable[object]) -> str:
    names = list(dict.fromkeys(map(str, items)))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _manifests_last(names: list[str]) -> list[str]:
    """A nested model's manifest goes before that of the model which holds it."""
    return sorted(names, key=lambda name: (PurePosixPath(name).name in MANIFESTS, -name.count("/")))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _copy_permissions(source: Path, target: Path) -> None:
    # Windows has no groups, and elsewhere only a member may give a file to one.
    with suppress(AttributeError, PermissionError):
        os.chown(target, -1, source.stat().st_gid)
    shutil.copymode(source, target)
