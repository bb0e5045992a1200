"""Download a public data set from its pinned commit."""

import hashlib
import os
from http.client import HTTPException, IncompleteRead
from pathlib import Path

from kohate.data.catalogue import COMBINED, DATA_SETS, data_folders, locate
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
        missing = [file for file in data_set.files if not locate(name, file)]
    else:
        home = Path(folder).expanduser() / name
        missing = [file for file in data_set.files if not (home / file).is_file()]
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


def _download(url: str, path: Path, expected: list[int | str]) -> None:
    from urllib.request import urlopen

    hasher = hashlib.sha256()
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, atomic(path) as draft:
        bar = progress_bar(label=path.name, unit="B", unit_scale=True, total=response.length)
        with bar, draft.open("wb") as file:
            while chunk := response.read(1 << 16):
                hasher.update(chunk)
                bar.update(file.write(chunk))
        # A connection that closes early looks like the end of the file, so the announced length is checked.
        if response.length:
            raise IncompleteRead(b"", response.length)
        if expected and [size := draft.stat().st_size, hasher.hexdigest()] != expected:
            raise HTTPException(
                f"the {size:,} bytes that came are not the pinned file, which has {expected[0]:,} bytes "
                f"and the SHA-256 {expected[1]}"
            )
    log.info(f"Saved {path}")
