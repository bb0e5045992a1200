"""The description that every `embed` folder holds beside its safetensors."""

import json
from pathlib import Path
from typing import Any

from kohate_core.errors import KohateError
from kohate_core.storage.atomic import write_json

FORMAT_VERSION = 1
DESCRIPTION = "embedding.json"
VECTORS = "vectors.safetensors"
ELMO_WEIGHTS = "elmo.safetensors"
ELMO_SHAPE = "elmo.json"


def write_description(folder: Path, description: dict[str, Any]) -> None:
    write_json(folder / DESCRIPTION, {"format_version": FORMAT_VERSION, **description})


def read_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        version = description["format_version"]
    except OSError, ValueError, KeyError, TypeError:
        raise KohateError(
            f"{folder} has no readable {DESCRIPTION}. Give a folder that `kohate embed` wrote, "
            "or a word2vec, GloVe or fastText file."
        ) from None
    if version != FORMAT_VERSION:
        raise KohateError(
            f"{folder} has format {version}, and this kohate reads format {FORMAT_VERSION}. "
            "Upgrade kohate, or run `kohate embed` again."
        )
    return description


def damaged(folder: Path, error: Exception) -> KohateError:
    return KohateError(f"The embedding in {folder} is damaged ({error}). Run `kohate embed` again.")
