"""`kohate.json`: what a model folder says of itself."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from classifier.decisions.policy import Policy
from classifier.text.normalise import Normalisation
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace
from kohate_core.storage.atomic import write_text

FORMAT_VERSION = 2
MANIFEST = "kohate.json"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: Literal["plm", "textcnn", "linear"]
    runtime: Literal["native", "onnx"] = "native"
    labels: tuple[str, ...]
    multi_label: bool
    clean_label: str | None
    normalisation: Normalisation
    policy: Policy = Policy()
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
    """The model at `path`, which may also be the folder of a run."""
    for folder in (Path(path), Path(path, "model")):
        if (folder / MANIFEST).is_file():
            return folder
    cause = f"has no {MANIFEST}" if Path(path).exists() else "does not exist"
    raise KohateError(f"{path} {cause}. Give the --out folder of a finished `kohate train` or `kohate run`.")
