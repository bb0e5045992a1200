"""From a model's name to a folder on disk."""

from functools import cache
from pathlib import Path

from kohate_core.errors import KohateError
from kohate_core.storage.bundle import bundled
from kohate_core.storage.stage import digest_path

STARTER = "starter"
DEFAULT_MODEL = "beomi/KcELECTRA-base"
# KcELECTRA's main branch has been replaced in place, twice, with other vocabularies.
PINNED_REVISIONS = {DEFAULT_MODEL.lower(): "v2021"}
SMALL_FILES = ["*.json", "*.txt", "*.model"]


def locate(name: str | Path, weights: bool = True) -> Path:
    """The folder of a model given as a path, `starter`, a hub name, or `name@revision`."""
    path = Path(name).expanduser()
    if path.is_dir():
        if not (path / "config.json").exists():
            raise KohateError(f"{path} has no config.json, so it is not a transformers checkpoint.")
        return path
    if str(name) == STARTER:
        return _starter()
    if path.is_absolute() or str(name).startswith(".") or len(path.parts) > 2:
        raise KohateError(f"The model folder {name} does not exist.")
    return _download(str(name), weights)


def _starter() -> Path:
    folder = bundled("starter/masked-lm")
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise KohateError(f"The starter's files are missing from {folder}. Install kohate again.")
    return folder


@cache
def _download(name: str, with_weights: bool) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    pinned = revision or PINNED_REVISIONS.get(repository.lower())
    reason = "it has no weights that transformers reads"
    try:
        for weights in ("model*.safetensors", "pytorch_model*.bin") if with_weights else ("config.json",):
            files = [*SMALL_FILES, weights]
            folder = Path(
                snapshot_download(repository, revision=pinned, allow_patterns=files, ignore_patterns="*/*")
            )
            if any(folder.glob(weights)):
                return folder
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
    raise KohateError(
        f"The model {name} is not a folder, and could not be downloaded ({reason}). Name another with "
        "--model, or use `kohate run --recipe offline`, which needs no download."
    )


def model_identity(name: str | Path) -> str:
    """What tells these weights from others: the hub's commit, or a hash of the folder."""
    folder = locate(name)
    is_local = str(name) == STARTER or Path(name).expanduser().is_dir()
    return digest_path(folder) if is_local else f"{name}@{folder.name}"
