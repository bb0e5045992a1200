"""Short hashes that tell whether a value, a file or kohate itself has changed."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import xxhash

from kohate_core.storage.bundle import bundled

PRIVATE = ".kohate"
"""The hidden folder in which an output folder keeps its records and checkpoints."""
PACKAGES = ("kohate", "augment", "mixtext", "classifier", "kohate_core")


def digest(value: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def contents(path: Path) -> Iterator[Path]:
    """A file itself, or the visible files below a folder, in order.

    A command's output that the user put inside the folder, such as `model/onnx`, is no part of it.
    """
    if path.is_file():
        yield path
    for child in sorted(path.iterdir()) if path.is_dir() else ():
        is_apart = child.is_dir() and (child.is_symlink() or (child / PRIVATE).is_dir())
        if not is_apart and not child.name.startswith(".") and child.name != "__pycache__":
            yield from contents(child)


def _digest_files(files: Iterable[Path]) -> str:
    hasher = xxhash.xxh3_64()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 22):
                hasher.update(block)
    return hasher.hexdigest()


def digest_path(path: Path) -> str:
    """A hash of a file, or of a folder's `contents`."""
    return _digest_files(contents(path))


@cache
def code_digest() -> str:
    """A hash of the installed packages and their bundled data. A version number would miss local edits."""
    root = Path(__file__).parents[2]
    folders = [*(root / name for name in PACKAGES), bundled("")]
    # In a wheel the bundled data lies inside a package, and is read only once.
    return _digest_files(dict.fromkeys(file for folder in folders for file in contents(folder)))
