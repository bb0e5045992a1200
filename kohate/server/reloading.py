"""The rules file and the model's folder, which users change while the server runs."""

import asyncio
import pickle
import shutil
import tempfile
from abc import ABC, abstractmethod
from datetime import UTC, datetime
from pathlib import Path

from classifier.folder import copy_model, model_files, model_folder, weights_digest
from classifier.manifest import Manifest
from classifier.model import Classifier
from classifier.rules import Rules
from kohate.server.pool import Pool
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.storage.digests import digest_path

POLL_SECONDS = 0.2
type Stamp = dict[Path, tuple[int, ...]]
"""For each file, the numbers that change when it is written or replaced."""


class Watched(ABC):
    """Files that are loaded again when they change. If that fails, the last good version stays in service."""

    noun: str

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._tried: Stamp = {}
        self.is_stale = False
        self.loaded_at = datetime.now(UTC)

    @abstractmethod
    def _files(self) -> list[Path]: ...

    @abstractmethod
    async def _load(self) -> None: ...

    def _stamp(self) -> Stamp:
        try:
            statuses = {path: path.stat() for path in self._files()}
        except OSError, KohateError:
            return {}
        return {path: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses.items()}

    async def load(self) -> None:
        # Taken before reading, so that files which are still being written are read again.
        self._tried = await asyncio.to_thread(self._stamp)
        await self._load()
        self.is_stale = False

    async def watch(self) -> None:
        stamp = self._tried
        while True:
            await asyncio.sleep(POLL_SECONDS)
            before, stamp = stamp, await asyncio.to_thread(self._stamp)
            # Files that changed since the last look may not be whole yet.
            if stamp != before or stamp == self._tried:
                continue
            try:
                await self.load()
            except Exception as error:  # Whatever a half-written file does to a reader, the watch must go on.
                self.is_stale = True
                cause = error if isinstance(error, KohateError) else repr(error)
                log.warning(f"Still serving the old {self.noun}. {cause}")


class RulesFile(Watched):
    noun = "rules"

    def __init__(self, path: str | Path, pool: Pool) -> None:
        super().__init__(pool)
        self._path = Path(path).expanduser().absolute()
        self.count: int | None = None
        self.count_before: int | None = None

    def _files(self) -> list[Path]:
        return [self._path]

    async def _load(self) -> None:
        rules = await asyncio.to_thread(Rules.load, self._path)
        self._pool.set_rules(rules)
        self.count_before, self.count, self.loaded_at = self.count, len(rules), datetime.now(UTC)
        message = f"Read {self.count:,} rules from {self._path}."
        # A file that was cut short is still a valid list, so only its length can show the accident.
        if self.count_before and self.count < self.count_before:
            log.warning(f"{message} There were {self.count_before:,} before.")
        else:
            log.info(message)


class ModelFolder(Watched):
    """Workers read a copy in `scratch`, so that no change to the folder reaches the model in service."""

    noun = "model"

    def __init__(self, path: str | Path, pool: Pool, scratch: Path) -> None:
        super().__init__(pool)
        # Links are not resolved, since pointing one at another folder is a way to change the model.
        self._path = Path(path).absolute() if Path(path).exists() else path
        self._scratch = scratch
        self._served: Path | None = None
        self._whole: Stamp = {}
        """The folder's stamp when all of its files were last new."""

    def _files(self) -> list[Path]:
        folder = model_folder(self._path)
        return [folder / name for name in model_files(folder)]

    async def _load(self) -> None:
        folder = model_folder(self._path)
        copy = Path(tempfile.mkdtemp(dir=self._scratch))
        unused: Path | None = copy
        untouched = [path for path, numbers in self._tried.items() if self._whole.get(path) == numbers]
        try:
            if await asyncio.to_thread(self._copy_if_new, folder, copy, untouched):
                await self._pool.load(copy)
                unused, self._served, self.loaded_at = self._served, copy, datetime.now(UTC)
                log.info(f"Serving model {self._pool.model.version} from {folder}.")
        except KohateError as error:
            raise KohateError(str(error).replace(str(copy), str(folder))) from None
        finally:
            if unused:
                await asyncio.to_thread(shutil.rmtree, unused, ignore_errors=True)
        if not untouched:
            self._whole = self._tried

    def _copy_if_new(self, folder: Path, copy: Path, untouched: list[Path]) -> bool:
        copy_model(folder, copy)
        if self._stamp() != self._tried:
            raise KohateError(f"{folder} changed while it was read.")
        if self._served is None:
            return True
        # One model's files may load with another's, and then give wrong scores with no error.
        is_partly_replaced = 0 < len(untouched) < len(self._whole)
        if is_partly_replaced and _all_but_thresholds(copy) != _all_but_thresholds(self._served):
            names = ", ".join(path.relative_to(folder).as_posix() for path in untouched)
            raise KohateError(
                f"{folder} looks half copied, since it still has files of the old model: {names}. "
                "Replace them or delete them."
            )
        return digest_path(copy) != digest_path(self._served)


class LoadedModel(Watched):
    """A model that a Python caller hands over is served as it is, whatever becomes of its folder."""

    noun = "model"

    def __init__(self, model: Classifier, pool: Pool, scratch: Path) -> None:
        super().__init__(pool)
        self._pickle = scratch / "model.pickle"
        self._pickle.write_bytes(pickle.dumps(model))

    def _files(self) -> list[Path]:
        return []

    async def _load(self) -> None:
        await self._pool.load(self._pickle)


def _all_but_thresholds(folder: Path) -> tuple[str, str]:
    return weights_digest(folder), Manifest.load(folder).model_dump_json(exclude={"policy"})
