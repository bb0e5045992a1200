"""A command never deletes or replaces what it reads, whichever name or link leads to it."""

import os
from collections.abc import Iterable
from pathlib import Path

from kohate_core.errors import KohateError
from kohate_core.storage.digests import contents


def input_paths(inputs: Iterable[object]) -> list[Path]:
    """The files and folders among `inputs`, with links followed.

    Each input is a path, a table that was read from one, or a list of those. Anything else, such as
    None, a hub name, rows in memory or a list within a list, is passed over.
    """
    sources = (each for given in inputs for each in (given if isinstance(given, list | tuple) else [given]))
    names = (each if isinstance(each, str | os.PathLike) else getattr(each, "name", None) for each in sources)
    paths = ("/dev/stdin" if name == "-" else name for name in names if isinstance(name, str | os.PathLike))
    # Unlike Path's methods, these take any string: one that is too long for a path, or is empty.
    expanded = map(os.path.expanduser, paths)
    return [Path(path).resolve() for path in expanded if os.path.exists(path)]  # noqa: PTH110


def refuse_inputs(targets: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse any of `targets` that is one of `inputs`, holds one, or is a file of an input folder."""
    existing = [target.resolve() for target in targets if target.exists()]
    for path in input_paths(inputs) if existing else ():
        for target in existing:
            if path.is_relative_to(target):
                raise also_an_input(path)
            if target.is_file() and any(map(target.samefile, contents(path))):
                raise also_an_input(target)


def also_an_input(path: Path) -> KohateError:
    return KohateError(
        f"{path} is also an input, and lies where this command writes. Move it, or choose another --out."
    )
