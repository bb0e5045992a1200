"""Finding a model's folder, and the files in it that are the model's own."""

import re
import shutil
from pathlib import Path

from classifier.manifest import MANIFEST
from kohate_core.encoders.hub import STARTER
from kohate_core.errors import KohateError
from kohate_core.storage.bundle import bundled
from kohate_core.storage.digests import contents, digest, digest_path

SEEN = "seen.safetensors"
# The files of `encoder` are those that transformers saves for a configuration and a tokenizer.
_OWN_FILE = re.compile(
    r"""(teacher/|prior-\d+/)* (
        (kohate|plm|textcnn|teacher)\.json | (weights|seen)\.safetensors
        | model\.onnx(\.data)? | settings\.toml
        | encoder/(config|tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab)\.json
        | encoder/(vocab|merges)\.txt | encoder/(tokenizer|spiece|spm|sentencepiece\.bpe)\.model
    )""",
    re.VERBOSE,
)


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
    """A model's files and those of the models nested in it, relative to `folder`.

    They are known by name, so that a file which a user keeps in the folder never travels with the model.
    """
    names = (path.relative_to(folder) for path in contents(folder))
    return [name for name in names if _OWN_FILE.fullmatch(name.as_posix())]


def weights_digest(folder: Path) -> str:
    """A hash of the files that the model's logits depend on."""
    names = [name for name in model_files(folder) if name.name not in (MANIFEST, SEEN, "settings.toml")]
    return digest([digest_path(folder / name) for name in names])


def copy_model(source: Path, target: Path) -> None:
    for name in model_files(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        # Without the files' modes: an installed package's may be read-only, and the copy should not be.
        shutil.copyfile(source / name, target / name)
