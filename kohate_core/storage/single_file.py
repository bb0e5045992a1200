"""An output that is one file. The rule is a folder's, with the records in a hidden folder beside it."""

import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank, rank
from kohate_core.storage.atomic import remove
from kohate_core.storage.digests import PRIVATE
from kohate_core.storage.folder import OutputFolder
from kohate_core.storage.inputs import input_paths, refuse_inputs
from kohate_core.storage.record import Record

STANDARD_OUTPUT = "-"


class OutputFile(OutputFolder):
    def __init__(self, path: Path, command: str, inputs: list[Path]) -> None:
        super().__init__(path, command, inputs)
        # Noted now, because --overwrite is no consent to replace a file that appears later.
        self._existed = os.path.lexists(path)

    def _places(self) -> tuple[Path, Path]:
        return self.path.parent, self.path.with_name(f".{self.path.name}{PRIVATE}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A command that stops leaves no draft, since that holds comments which nobody knows are there."""
        with _exiting_on_sigterm(), super().locked():
            try:
                yield
            finally:
                if rank() == 0 and not self.publishing.exists():
                    self._clean_up()

    def _clean_up(self) -> None:
        remove(self.draft)
        remove(self.drafted)
        if not self.finished.exists() and not any(self.work.glob("*")):
            # Windows cannot delete a lock that is held.
            with suppress(OSError):
                for leftover in (self.work, self.started, self.private / "lock"):
                    remove(leftover)
                self.private.rmdir()

    def is_occupied(self) -> bool:
        return os.path.lexists(self.path)

    def _check_place(self, names: list[str]) -> None:
        folder = next(parent for parent in self.path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise KohateError(f"Cannot write {self.path}: {folder} is not a writable folder.")
        if self.path.is_dir():
            raise KohateError(f"{self.path} is a folder, but this command writes a file there.")
        refuse_inputs([self.path], self.inputs)

    def _unverified(self, names: list[str]) -> list[str]:
        """A file with no record may be the user's, or an earlier release's, which kept none."""
        return names if self._existed and self.is_occupied() and not self.record() else []

    def _set_aside(self, names: list[str]) -> None:
        if self.path.is_file(follow_symlinks=False) and not self.path.stat().st_size:
            return
        backups = (Path(f"{self.path}.bak{number if number > 1 else ''}") for number in count(1))
        backup = self.path.replace(next(path for path in backups if not os.path.lexists(path)))
        log.warning(f"kohate has no record of writing {self.path}, so the old file is kept as {backup}.")


@contextmanager
def output_file(out: str | Path, command: str, overwrite: bool, inputs: Iterable[object]) -> Iterator[Path]:
    """Yield the path to write at. It becomes `out` if the block succeeds. Every rank enters the block.

    `overwrite` and `inputs` are those of `Stage.run`. Standard output is yielded as it is.
    """
    if str(out) == STANDARD_OUTPUT:
        yield Path(out)
        return
    output = OutputFile(Path(out), command, input_paths(inputs))

    def check() -> None:
        output.check()
        if output.is_occupied() and not overwrite:
            raise KohateError(f"{out} exists. Pass --overwrite to replace it, or choose another name.")

    def publish() -> None:
        output.finish_draft(Record())
        output.publish()

    on_first_rank(check)
    with output.locked():
        # Another command may have finished between the check and the lock.
        on_first_rank(check)
        on_first_rank(output.new_draft)
        yield output.draft / output.path.name
        on_first_rank(publish)


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Python's default is to die at once, with no `finally` run. A caller's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or rank() != 0 or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
