"""A rules file that moderators edit while the server runs."""

import asyncio
from pathlib import Path

from classifier.rules import Rules
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log

POLL_SECONDS = 0.2


class RulesFile:
    """`rules` are those of the last version of the file that could be read. The first version must be."""

    def __init__(self, path: str | Path | None) -> None:
        self._path = None if path is None else Path(path).expanduser().absolute()
        self._stamp = self._current_stamp()
        self.rules = None if self._path is None else Rules.load(self._path)
        self.is_stale = False

    async def watch(self) -> None:
        while self._path is not None:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.refresh)

    def refresh(self) -> None:
        # Taken before reading, so that a file that is still being written is read again.
        stamp = self._current_stamp()
        if self._path is None or stamp == self._stamp:
            return
        self._stamp = stamp
        try:
            self.rules, self.is_stale = Rules.load(self._path), False
        except Exception as error:  # Whatever a half-written file does to a reader, the watch must go on.
            self.is_stale = True
            log.warning(
                f"The old rules still hold. {error if isinstance(error, KohateError) else repr(error)}"
            )
        else:
            log.info(f"Read {len(self.rules):,} rules from {self._path}.")

    def _current_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
