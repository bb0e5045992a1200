"""One output file, made in numbered parts so that the work can be shared out and can outlive a crash."""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kohate_core.corpus import Source, check_output
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.atomic import remove, write_json
from kohate_core.storage.stage import differences, digest_path, exclusive


class PartedOutput:
    """Parts wait in a hidden folder beside the output. Only a small record of the result stays there."""

    def __init__(self, out: Path, identity: Mapping[str, Any], home: Path) -> None:
        self.out, self.identity = out, json.loads(json.dumps(identity, default=str))
        self.parts, self.record = home / "parts", home / "record.json"

    def part(self, number: int) -> Path:
        return self.parts / f"{number:07d}.json"

    def _stored(self) -> dict[str, Any]:
        return json.loads(self.record.read_text(encoding="utf-8")) if self.record.exists() else {}

    def begin(self, inputs: list[Source], overwrite: bool) -> bool:
        """False if the output is already this very result."""
        stored = self._stored()
        same = stored.get("identity") == self.identity
        if same and self.out.is_file() and stored.get("digest") == digest_path(self.out):
            log.info("%s is up to date.", self.out)
            return False
        # A crash between the output and its record leaves the parts, and an output that is ours.
        check_output(self.out, inputs, overwrite or (same and stored.get("assembling", False)))
        unfinished = any(self.parts.glob("*.json"))
        if unfinished and not same and not overwrite:
            changed = ", ".join(differences(stored.get("identity", {}), self.identity)[:5])
            raise KohateError(
                f"An unfinished {self.out} was started with other data or settings ({changed}). Repeat that "
                "command to finish it, or pass --overwrite."
            )
        if not same:
            remove(self.parts)
            write_json(self.record, {"identity": self.identity})
        elif unfinished:
            log.info("Going on from the finished parts of %s.", self.out)
        return True

    def assembling(self) -> None:
        write_json(self.record, {"identity": self.identity, "assembling": True})

    def finish(self, result: dict[str, Any]) -> dict[str, Any]:
        digest = digest_path(self.out) if self.out.is_file() else None
        write_json(self.record, {"identity": self.identity, "digest": digest, "result": result})
        remove(self.parts)
        return result

    def result(self) -> dict[str, Any]:
        return self._stored()["result"]


@contextmanager
def parted_output(out: Path, identity: Mapping[str, Any]) -> Iterator[PartedOutput]:
    """Standard output cannot be resumed, so its parts go to a temporary folder."""
    piped = str(out) == "-"
    home = on_first_rank(lambda: Path(tempfile.mkdtemp()) if piped else out.with_name(f".{out.name}.kohate"))
    try:
        with exclusive(home / "lock", out):
            yield PartedOutput(out, identity, home)
    finally:
        if piped:
            remove(home)
