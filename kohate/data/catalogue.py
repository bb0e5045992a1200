"""The public data sets: where they come from, who made them, and where they are kept."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from kohate_core.errors import KohateError

type Pin = list[int | str] | str
"""A file's size and SHA-256, or its git blob id."""


@dataclass(frozen=True)
class DataSet:
    repository: str
    commit: str
    files: dict[str, Pin]
    """Each path with what identifies its content."""
    credit: str
    licence: str


_LISTED = tomllib.loads(Path(__file__).with_name("sets.toml").read_text(encoding="utf-8"))
DATA_SETS = {name: DataSet(**entry) for name, entry in _LISTED.items()}
BEEP_UNLABELED = [file for file in DATA_SETS["beep"].files if file.startswith("unlabeled/")]
OPEN_SETS = ("beep", "kodoli", "nsmc", "curse", "zizun", "kosbi", "kote", "chatbot", "kocasm", "3i4k")
"""Their licences allow commercial use, so they are the only sets that the starter may learn from."""

COMBINED = {
    "open": OPEN_SETS,
    "badclean": ("beep", "unsmile"),
    "unsmile-binary": ("unsmile",),
    "kmhas-split": ("kmhas",),
}
"""Other names that `fetch` takes, with the sets that each stands for."""


def data_folders() -> list[Path]:
    """Where sets are looked for, in order. The cache completes a read-only KOHATE_DATA."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kohate" / "data"
    named = os.environ.get("KOHATE_DATA")
    return [Path(named).expanduser(), cache] if named else [cache]


def locate(name: str, file: str) -> Path | None:
    return next((path for folder in data_folders() if (path := folder / name / file).is_file()), None)


def require(name: str, file: str) -> Path:
    """The path of a set's file, or an error that says how to fetch it."""
    if (path := locate(name, file)) is None:
        raise KohateError(f"{name}/{file} is not in {data_folders()[0]}. Run `kohate data fetch {name}`.")
    return path
