"""Finding a model's folder, and the files in it that are the model's own."""

import shutil
from pathlib import Path

from classifier.manifest import MANIFEST
from kohate_core.encoders.hub import STARTER
from kohate_core.errors import KohateError
from kohate_core.storage.bundle import bundled
from kohate_core.storage.digests import contents


def model_folder(path: str | Path) -> Path:
    """The model at `path`, which may also be the folder of a run, or the name `starter`."""
    if str(path) == STARTER and not Path(path).is_dir():
        path = bundled("starter/filter")
    for folder in (Path(path), Path(path, "model")):
        if (folder / MANIFEST).is_file():
            return folder
    cause = f"has no {MANIFEST}" if Path(path).exists() else "does not exist"
    raise KohateError(f"{path} {cause}. Give the --out folder of a finished `kohate train` or `kohate run`.")


def model_files(folder: Path) -> list[Path]:
    """A model's files and those of the models nested in it, relative to `folder`, without training logs."""
    names = (path.relative_to(folder) for path in contents(folder))
    return [name for name in names if "logs" not in name.parts]


def copy_model(source: Path, target: Path) -> None:
    for name in model_files(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        # Without the files' modes: an installed package's may be read-only, and the copy should not be.
        shutil.copyfile(source / name, target / name)
