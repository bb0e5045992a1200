"""A step whose output is locked, resumable, and never mixed with the results of other inputs."""

import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.settings import flatten
from kohate_core.storage.atomic import remove
from kohate_core.storage.digests import PRIVATE, code_digest, digest, digest_path
from kohate_core.storage.folder import COMMANDS, OutputFolder, as_stored, first_few
from kohate_core.storage.inputs import input_paths
from kohate_core.storage.record import Record
from kohate_core.storage.single_file import STANDARD_OUTPUT, OutputFile

__all__ = ["PRIVATE", "Stage", "Workspace", "digest", "digest_path"]

# The commands that keep the model which they replace, and its place in their output.
MODEL_PLACES = {"run": "model", "train": "."}
_outer: ContextVar[OutputFolder | None] = ContextVar("outer", default=None)


@dataclass(frozen=True)
class Workspace:
    draft: Path
    """What the stage writes here is moved into the output folder once the stage has finished."""
    work: Path
    """Checkpoints. They outlive a crash, and are removed at the end."""
    logs: Path
    """Where trackers write."""


@dataclass(frozen=True)
class Stage:
    name: str
    identity: Mapping[str, Any]
    """All that the result depends on, besides kohate itself."""
    produce: Callable[[Workspace], dict[str, Any]]
    """Every rank calls it. Stages that it runs belong to this one's command, and spare its inputs."""
    always_runs: bool = False
    """For a stage that only gathers the results of others, as a study does, and so is never up to date."""

    def run(self, out: Path, overwrite: bool, inputs: Iterable[object] = ()) -> dict[str, Any]:
        """Fill `out`, unless it already holds this result. The result gains the `seconds` that it took.

        `overwrite` lets it replace what the same command made from other data, settings or code. It
        never lets it touch one of `inputs` (see `input_paths`), or a file that someone else wrote or
        changed. An earlier result stays in place until the new one is complete.
        """
        if outer := _outer.get():
            return self._fill(OutputFolder(out, outer.command, outer.inputs + input_paths(inputs)), overwrite)
        command = COMMANDS.get(self.name, self.name)
        return self._fill(
            OutputFolder(out, command, input_paths(inputs), MODEL_PLACES.get(command)), overwrite
        )

    def write_file(self, out: Path, overwrite: bool, inputs: Iterable[object] = ()) -> dict[str, Any]:
        """As `run`, where the result is the one file `draft / out.name`. Standard output cannot resume."""
        if str(out) != STANDARD_OUTPUT:
            return self._fill(OutputFile(out, self.name, input_paths(inputs)), overwrite)
        with tempfile.TemporaryDirectory(prefix="kohate-") as own:
            shared = Path(on_first_rank(lambda: own))
            return self.produce(Workspace(Path(), shared, shared))

    def _fill(self, output: OutputFolder, overwrite: bool) -> dict[str, Any]:
        # A folder that is refused should not gain a lock file.
        on_first_rank(lambda: None if output.private.is_dir() else self._check(output, overwrite))
        with output.locked():
            if (result := on_first_rank(lambda: self._begin(output, overwrite))) is not None:
                return result
            started, token = time.monotonic(), _outer.set(output)
            try:
                produced = self.produce(Workspace(output.draft, output.work, output.logs))
            finally:
                _outer.reset(token)
            seconds = round(time.monotonic() - started, 1)
            return on_first_rank(lambda: self._finish(output, {**produced, "seconds": seconds}))

    def _begin(self, output: OutputFolder, overwrite: bool) -> dict[str, Any] | None:
        """The result, if there is nothing to produce."""
        finished = output.record()
        found = output.status() if self._is_current(finished) else None
        if finished and found and not found.missing:
            output.warn_of_changes(found.changed)
            log.info("%s is up to date.", output.path)
            return finished.result
        self._check(output, overwrite)
        if found:
            log.info("Writing %s again.", output.paths(found.missing))
        started, drafted = Record.read(output.started), Record.read(output.drafted)
        if not started or self._differences(started):
            remove(output.work)
            Record(self._stored_identity(), output.command, code_digest()).write(output.started)
        if drafted and self._is_current(drafted) and output.draft_digests() == drafted.digests:
            output.publish(keep_changes=self._is_current(finished))
            return drafted.result
        output.new_draft()
        output.work.mkdir(exist_ok=True)
        return None

    def _finish(self, output: OutputFolder, result: dict[str, Any]) -> dict[str, Any]:
        output.finish_draft(Record(self._stored_identity(), code=code_digest(), result=result))
        output.publish(keep_changes=self._is_current(output.record()))
        return result

    def _check(self, output: OutputFolder, overwrite: bool) -> None:
        """Refuse, before any work, an output that this stage may not write."""
        finished, started = output.record(), Record.read(output.started)
        output.check(keep_changes=self._is_current(finished))
        if has_checkpoints := any(output.work.glob("*")):
            output.refuse_other_command(started or Record())
        if overwrite or (started and not self._differences(started)):
            return
        # A start that failed before it saved anything leaves nothing to protect.
        if not output.is_occupied() and not has_checkpoints:
            return
        record = started if has_checkpoints else finished or started
        if record is None:
            cause = "is not empty" if output.path.is_dir() else "exists"
        elif changed := self._differences(record):
            cause = f"holds work from other data or settings ({first_few(changed)})"
        elif record.code != code_digest():
            cause = "was made by another version of kohate's code or bundled data"
        else:
            return
        raise KohateError(f"{output.path} {cause}. Choose another --out, or pass --overwrite.")

    def _stored_identity(self) -> dict[str, Any]:
        return as_stored({"stage": self.name, **self.identity})

    def _differences(self, record: Record) -> list[str]:
        if record.identity.get("stage") != self.name:
            return ["stage"]
        old, new = flatten(record.identity), flatten(self._stored_identity())
        return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))

    def _is_current(self, record: Record | None) -> bool:
        if record is None or self.always_runs:
            return False
        return record.code == code_digest() and not self._differences(record)
