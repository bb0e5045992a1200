"""From a model's name to a folder on disk."""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.storage.bundle import bundled
from kohate_core.storage.digests import digest_path

STARTER = "starter"
DEFAULT_MODEL = "beomi/KcELECTRA-base"
# KcELECTRA's main branch has been replaced in place, twice, with other vocabularies.
PINNED_REVISIONS = {DEFAULT_MODEL.lower(): "v2021"}
SMALL_FILES = ["*.json", "*.txt", "*.model"]
WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]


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


def download(name: str, patterns: list[str], nested: bool = True) -> Path:
    """The cached folder of `owner/model` or `owner/model@revision`, brought up to date if the hub answers.

    Only files that match `patterns` are fetched, and with `nested` off, only those at the top level.
    """
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    fetch = partial(
        snapshot_download,
        repository,
        revision=revision or PINNED_REVISIONS.get(repository.lower()),
        allow_patterns=patterns,
        ignore_patterns=None if nested else "*/*",
    )
    # The hub client passes on the errors of its HTTP and transfer libraries, which share no base class.
    try:
        return Path(fetch())
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
    with suppress(Exception):
        # The client refuses a cached folder that a cut download left incomplete.
        folder = Path(fetch(local_files_only=True))
        log.warning(f"The hub did not answer for {name} ({reason}), so the cached copy is used.")
        return folder
    raise KohateError(f"The model {name} is not a folder, and could not be downloaded ({reason}).")


@cache
def _download(name: str, with_weights: bool) -> Path:
    from kohate_core.encoders.loading import load_config

    folder = _download_with(name, ["config.json"])
    if not with_weights:
        return folder
    # A model of the wrong type is refused here, before gigabytes of weights are fetched.
    load_config(folder)
    return _download_with(name, WEIGHTS)


def _download_with(name: str, choices: list[str]) -> Path:
    """The small files, and the first of `choices` that the model has."""
    faults = []
    for choice in choices:
        try:
            folder = download(name, [*SMALL_FILES, choice], nested=False)
        except KohateError as error:
            faults.append(str(error))
        else:
            if any(folder.glob(choice)):
                return folder
    fault = faults[0] if faults else f"The model {name} has no {' or '.join(choices)}."
    raise KohateError(
        f"{fault} Try again, name another with --model, or use `kohate run --recipe offline`, which needs "
        "no download."
    )


def model_identity(name: str | Path) -> str:
    """What tells these weights from others: the hub's commit, or a hash of the folder."""
    folder = locate(name)
    is_local = str(name) == STARTER or Path(name).expanduser().is_dir()
    return digest_path(folder) if is_local else f"{name}@{folder.name}"
