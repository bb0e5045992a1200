"""One output file, made in numbered parts so that the work can be shared out and can outlive a crash."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kohate_core.corpus import check_output
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.atomic import remove, write_json
from kohate_core.storage.digests import code_digest, digest_path
from kohate_core.storage.folder import OTHER_CODE, as_stored, differences
from kohate_core.storage.inputs import refuse_inputs
from kohate_core.storage.stage import Migration, exclusive


class PartedOutput:
    """Parts wait in a hidden folder beside the output. Only a small record of the result stays there."""

    def __init__(self, out: Path, identity: Mapping[str, Any], home: Path, migrate: Migration) -> None:
        self.out, self.identity, self.migrate = out, as_stored(identity), migrate
        self.parts, self.record = home / "parts", home / "record.json"
        self._assembling = False

    def part(self, number: int) -> Path:
        return self.parts / f"{number:07d}.json"

    def _stored(self) -> dict[str, Any]:
        return json.loads(self.record.read_text(encoding="utf-8")) if self.record.exists() else {}

    def begin(self, inputs: Iterable[object], overwrite: bool) -> bool:
        """False if the output is already this very result. It never replaces one of `inputs`."""
        stored = self._stored()
        changed = differences(as_stored(self.migrate(stored.get("identity", {}))), self.identity)
        same = bool(stored) and not changed
        intact = same and self.out.is_file() and stored.get("digest") == digest_path(self.out)
        if intact and "result" in stored:
            if stored.get("code") == code_digest():
                log.info("%s is up to date.", self.out)
                return False
            if not overwrite:
                raise KohateError(f"{self.out} {OTHER_CODE}. Choose another --out, or pass --overwrite.")
        refuse_inputs([self.out], inputs)
        # A kill between the output and its record leaves the parts, and an output that is ours.
        check_output(self.out, [], overwrite or intact or (same and stored.get("assembling", False)))
        unfinished = any(self.parts.glob("*.json"))
        if unfinished and not same and not overwrite:
            raise KohateError(
                f"An unfinished {self.out} was started with other data or settings "
                f"({', '.join(changed[:5])}). Repeat that command to finish it, or pass --overwrite."
            )
        if not same:
            remove(self.parts)
            write_json(self.record, {"identity": self.identity})
        elif unfinished:
            log.info("Going on from the finished parts of %s.", self.out)
        return True

    def assembling(self) -> None:
        write_json(self.record, {"identity": self.identity, "assembling": True})
        self._assembling = True

    def _note_output(self, **more: Any) -> None:
        digest = digest_path(self.out) if self.out.is_file() else None
        write_json(self.record, {"identity": self.identity, "digest": digest, "code": code_digest(), **more})

    def interrupted(self) -> None:
        """Note the output as it is now, so that a repeat does not replace what the user makes of it."""
        if self._assembling:
            self._note_output()

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        self._note_output(result=result)
        self._assembling = False
        remove(self.parts)
        return result

    def result(self) -> dict[str, Any]:
        return self._stored()["result"]


@contextmanager
def parted_output(
    out: Path, identity: Mapping[str, Any], migrate: Migration = dict
) -> Iterator[PartedOutput]:
    """Standard output cannot be resumed, so its parts go to a temporary folder."""
    piped = str(out) == "-"
    home = on_first_rank(lambda: Path(tempfile.mkdtemp()) if piped else out.with_name(f".{out.name}.kohate"))
    try:
        with exclusive(home / "lock", out):
            output = PartedOutput(out, identity, home, migrate)
            try:
                yield output
            finally:
                output.interrupted()
    finally:
        if piped:
            remove(home)
