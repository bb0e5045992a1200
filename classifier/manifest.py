"""`kohate.json`: what a model folder says of itself."""

import json
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from classifier.categories import CATEGORY_OUTPUTS
from classifier.decisions.policy import Policy
from classifier.text.normalise import Normalisation
from classifier.text.settings import PostScoring
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace
from kohate_core.storage.atomic import write_text

FORMAT_VERSION = 4
MANIFEST = "kohate.json"
Kind = Literal["plm", "textcnn", "linear", "teacher"]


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
    """Further scores that follow the labels' logits, which are the categories and targets."""
    teacher_share: float = 0.0
    """The share of the logits that comes from the model in the folder `teacher`."""
    network_band: tuple[float, float] | None = None
    """The teacher's abuse scores between which the network is run too. None runs it on every text."""
    record: dict[str, Any] = {}
    """How the model was trained: a description, the learning curves and the counts of rows."""

    @property
    def space(self) -> LabelSpace:
        return LabelSpace(self.labels, self.multi_label, self.clean_label)

    @property
    def has_categories(self) -> bool:
        return self.side_outputs == CATEGORY_OUTPUTS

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
