"""`kohate.json`: what a model folder says of itself."""

import json
import shutil
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from classifier.decisions.policy import Policy
from classifier.text.normalise import Normalisation
from kohate_core.encoders.hub import STARTER
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace
from kohate_core.storage.atomic import write_text
from kohate_core.storage.bundle import bundled
from kohate_core.storage.digests import contents

FORMAT_VERSION = 3
MANIFEST = "kohate.json"
Kind = Literal["plm", "textcnn", "linear", "teacher"]


class PostScoring(BaseModel):
    """How a comment of several sentences is scored. The defaults suit a model that says nothing of it."""

    run_on: int = 40
    """Unpunctuated text longer than this is also cut at Korean sentence endings."""
    allowance: float = 0.006
    """What a part of a long post is forgiven, in log odds a character, each time the sentences double."""


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Kind
    runtime: Literal["native", "onnx"] = "native"
    labels: tuple[str, ...]
    multi_label: bool
    clean_label: str | None
    normalisation: Normalisation
    policy: Policy = Policy()
    posts: PostScoring = PostScoring()
    side_outputs: tuple[str, ...] = ()
    """Further scores that follow the labels' logits, such as `swearing`. They make a richer prior."""
    teacher_share: float = 0.0
    """The share of the logits that comes from the model in the folder `teacher`."""
    record: dict[str, Any] = {}
    """How the model was trained: a description, the learning curves and the counts of rows."""

    @property
    def space(self) -> LabelSpace:
        return LabelSpace(self.labels, self.multi_label, self.clean_label)

    def save(self, folder: Path) -> None:
        write_text(folder / MANIFEST, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            if stored["format_version"] > FORMAT_VERSION:
                raise KohateError(
                    f"{folder} has model format {stored['format_version']}, but this kohate reads up to "
                    f"{FORMAT_VERSION}. Upgrade kohate."
                )
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise KohateError(f"{folder / MANIFEST} is damaged: {error}") from None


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
