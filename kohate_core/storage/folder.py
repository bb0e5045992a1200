"""When a stage may write its output folder, and how its result takes the place of the last one."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.settings import flatten
from kohate_core.storage.atomic import remove
from kohate_core.storage.digests import PRIVATE, code_digest
from kohate_core.storage.inputs import also_an_input, refuse_inputs
from kohate_core.storage.record import Record, Survey, digests_of, move, obstacle, seals_last

if TYPE_CHECKING:
    from kohate_core.storage.stage import Stage

OTHER_CODE = "was made by another version of kohate's code or bundled data"
# Every other stage has the name of the command that runs it.
COMMANDS = {"linear": "train", "textcnn": "train", "plm": "train", "vectors": "embed"}


@dataclass(frozen=True)
class Workspace:
    draft: Path
    """What the stage writes here is moved into the output folder once the stage has finished."""
    work: Path
    """Checkpoints. They outlive a crash, and are removed at the end."""
    logs: Path
    """Where trackers write."""


def as_stored(identity: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(identity, default=str))


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    old, new = flatten(stored), flatten(as_stored(wanted))
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


@dataclass(frozen=True)
class Caller:
    """What a stage takes over from the stage that runs it."""

    command: str
    inputs: list[Path]
    codes: set[str]
    """The versions of kohate whose finished work counts as current."""


def _listed(paths: Iterable[object]) -> str:
    names = list(dict.fromkeys(map(str, paths)))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


class Folder:
    """One stage's dealings with its output folder. Only the first rank calls the methods."""

    def __init__(self, stage: Stage, out: Path, caller: Caller, overwrite: bool) -> None:
        self.stage, self.out, self.caller, self.overwrite = stage, out, caller, overwrite
        self.identity = as_stored({"stage": stage.name, **stage.identity})
        self.private = out / PRIVATE
        self.space = Workspace(self.private / "draft", self.private / "work", out / "logs")
        self.started, self.drafted, self.finished = (
            self.private / f"{state}.json" for state in ("started", "drafted", "finished")
        )

    def check_before_locking(self) -> None:
        """A folder that is refused should not gain a lock file."""
        if self.out.exists() and not self.out.is_dir():
            raise KohateError(f"{self.out} is a file, but --out must be a folder here.")
        if not self.private.exists():
            self._check(Survey(self.out, self.finished), None)

    def begin(self) -> tuple[dict[str, Any] | None, set[str]]:
        """The result, if there is nothing to produce, and the `codes` for the stages inside this one."""
        survey, started, codes = Survey(self.out, self.finished), Record.read(self.started), self.caller.codes
        if survey.record and self._is_current(survey.record) and not survey.missing:
            self._tell_of_kept(survey.changed)
            log.info("%s is up to date.", self.out)
            return survey.record.result, codes
        self._check(survey, started)
        if self._is_current(survey.record):
            log.info("Writing %s again.", _listed(self.out / name for name in survey.missing))
        if not started or self._differences(started):
            remove(self.space.work)
            Record(self.identity, self.caller.command, code_digest()).write(self.started)
        elif started.code != code_digest() and not self.overwrite and not self.stage.always_runs:
            # A checkpoint is of no use without the finished stages that it was trained on.
            log.warning("Going on with work that another version of kohate began in %s.", self.out)
            codes = codes | {started.code}
        drafted = Record.read(self.drafted)
        if drafted and self._is_current(drafted) and digests_of(self.space.draft) == drafted.digests:
            return self._publish(drafted), codes
        remove(self.drafted)
        remove(self.space.draft)
        self.space.draft.mkdir()
        self.space.work.mkdir(exist_ok=True)
        return None, codes

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        digests = digests_of(self.space.draft)
        drafted = Record(self.identity, self.caller.command, code_digest(), list(digests), digests, result)
        drafted.write(self.drafted)
        return self._publish(drafted)

    def _differences(self, record: Record) -> list[str]:
        if record.identity.get("stage") != self.stage.name:
            return ["stage"]
        if record.identity == self.identity:
            return []
        return differences(as_stored(self.stage.migrate(dict(record.identity))), self.identity)

    def _is_current(self, record: Record | None) -> bool:
        if record is None or self.stage.always_runs:
            return False
        return record.code in self.caller.codes and not self._differences(record)

    def _refuse_other_command(self, record: Record) -> None:
        # Records of 0.3.0 name only the stage.
        stage = record.identity.get("stage", self.stage.name)
        implied = self.caller.command if stage == self.stage.name else COMMANDS.get(stage, stage)
        if (command := record.command or implied) != self.caller.command:
            raise KohateError(
                f"{self.out} holds the work of `kohate {command}`, and --overwrite replaces only what "
                f"`kohate {self.caller.command}` wrote. Choose another --out."
            )

    def _refuse_inputs(self, names: list[str]) -> None:
        for path in self.caller.inputs:
            if path.is_dir() and path.is_relative_to(self.out.resolve()):
                raise also_an_input(path)
        tops = {Path(name).parts[0] for name in names}
        refuse_inputs([self.out / name for name in {PRIVATE, *tops, *names}], self.caller.inputs)

    def _check(self, survey: Survey, started: Record | None) -> None:
        """Refuse, before any work, a folder that this stage may not write."""
        finished = survey.record
        self._refuse_inputs(finished.files if finished else [])
        if finished and len(survey.missing) < len(finished.files):
            self._refuse_other_command(finished)
        if has_checkpoints := any(self.space.work.glob("*")):
            self._refuse_other_command(started or Record({}))
        if survey.changed and not self._is_current(finished):
            raise KohateError(
                f"Changed since kohate wrote it: {_listed(self.out / name for name in survey.changed)}. "
                "A new result would replace that, so move or delete it, or choose another --out."
            )
        if self.overwrite or (started and not self._differences(started)):
            return
        has_files = any(path.name[0] != "." and path != self.space.logs for path in self.out.glob("*"))
        # A start that failed before it saved anything leaves nothing to protect.
        if not has_files and not has_checkpoints:
            return
        record = started if has_checkpoints else finished or started
        if record is None:
            cause = "is not empty"
        elif changed := self._differences(record):
            cause = f"holds work from other data or settings ({_listed(changed)})"
        elif record.code not in self.caller.codes:
            cause = OTHER_CODE
        else:
            return
        raise KohateError(f"{self.out} {cause}. Choose another --out, or pass --overwrite.")

    def _tell_of_kept(self, names: list[str]) -> None:
        if names:
            log.warning(
                f"Changed since kohate wrote it, and left as it is: {_listed(self.out / n for n in names)}. "
                "To have it written again, move it away and repeat the command."
            )

    def _publish(self, drafted: Record) -> dict[str, Any]:
        # Training may have taken hours, so the folder is looked at anew.
        survey = Survey(self.out, self.finished)
        survey.claim_from_folders(drafted.files, self.finished)
        self._refuse_inputs(drafted.files)
        kept = survey.changed if self._is_current(survey.record) else []
        names = [name for name in drafted.files if name not in kept]
        ours = {*survey.intact, *survey.unproven}
        if taken := [path for name in names if name not in ours and (path := obstacle(self.out, name))]:
            raise KohateError(
                f"`kohate {self.caller.command}` would replace what it did not write: {_listed(taken)}. "
                "Move that away and repeat the command, which has kept its work, or choose another --out."
            )
        # In this order, every file in the folder is on the record wherever a crash falls.
        survey.withdraw()
        self.drafted.replace(self.finished)
        for name in seals_last(names):
            move(self.space.draft / name, self.out / name)
        self._tell_of_kept(kept)
        for leftover in (self.space.work, self.space.draft, self.started):
            remove(leftover)
        return drafted.result
