"""Download a public data set from its pinned commit."""

import hashlib
import os
from http.client import HTTPException
from pathlib import Path

from kohate.data.catalogue import COMBINED, DATA_SETS, Pin, data_folders, locate
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.runtime.progress import log, progress_bar
from kohate_core.storage.atomic import atomic

GITHUB = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30


def fetch(name: str, folder: Path | str | None = None, *, base_url: str = GITHUB) -> Path:
    """Download the files that are missing, and return the set's folder (for several sets, their parent).

    `name` is a set, a task, or `open` for all the sets that the starter learns from. `folder` takes
    the place of KOHATE_DATA and the cache, and `base_url` that of GitHub.
    """
    if name in COMBINED:
        homes = [fetch(part, folder, base_url=base_url) for part in COMBINED[name]]
        return homes[0] if len(homes) == 1 else homes[-1].parent
    if name not in DATA_SETS:
        raise KohateError(f"There is no data set '{name}'. {nearest_hint(name, [*DATA_SETS, *COMBINED])}")
    data_set = DATA_SETS[name]
    log.warning(f"{name}: {data_set.credit}, github.com/{data_set.repository}. Licence: {data_set.licence}.")
    if folder is None:
        home = next(filter(_is_writable, (root / name for root in data_folders())), data_folders()[-1] / name)
        present = {file: path for file in data_set.files if (path := locate(name, file))}
    else:
        home = Path(folder).expanduser() / name
        present = {file: home / file for file in data_set.files if (home / file).is_file()}
    for file, path in present.items():
        if not matches(path, data_set.files[file]):
            raise KohateError(f"{path} is not the pinned file. Move it away, and fetch {name} again.")
    missing = [file for file in data_set.files if file not in present]
    for file in missing:
        url = f"{base_url}/{data_set.repository}/{data_set.commit}/{file}"
        try:
            _download(url, home / file, data_set.files[file])
        except (OSError, HTTPException) as error:
            raise KohateError(
                f"Cannot download {url} to {home / file}: {error}. Finished files are kept: run "
                f"`kohate data fetch {name}` again, or put the file there yourself."
            ) from None
    if folder is None and not missing:
        first = next(iter(data_set.files))
        return next(root / name for root in data_folders() if (root / name / first).is_file())
    return home


def _is_writable(folder: Path) -> bool:
    return os.access(next(path for path in [folder, *folder.absolute().parents] if path.exists()), os.W_OK)


def matches(path: Path, pin: Pin) -> bool:
    size = path.stat().st_size
    with path.open("rb") as file:
        if isinstance(pin, str):
            return hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % size)).hexdigest() == pin
        return [size, hashlib.file_digest(file, "sha256").hexdigest()] == pin


def _download(url: str, path: Path, pin: Pin) -> None:
    from urllib.request import urlopen

    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, atomic(path) as draft:
        bar = progress_bar(label=path.name, unit="B", unit_scale=True, total=response.length)
        with bar, draft.open("wb") as file:
            while chunk := response.read(1 << 16):
                bar.update(file.write(chunk))
        if not matches(draft, pin):
            raise HTTPException(f"the {draft.stat().st_size:,} bytes that came are not the pinned file")
    log.info(f"Saved {path}")
