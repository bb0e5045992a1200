"""The augmenter as Python users see it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, overload

import numpy as np

from augment.edits import View
from augment.settings import AugmentSettings
from augment.views import Judge, ViewMaker
from classifier.folder import model_folder
from kohate_core.batching import spans
from kohate_core.corpus import DataSettings, Source, read_labels, read_table
from kohate_core.corpus.python_texts import checked_texts
from kohate_core.encoders.hub import STARTER, model_identity
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.storage.stage import digest_path

CHUNK_ROWS = 1024


def load_judge(judge: str | Path | Judge | None) -> Judge | None:
    if judge is None or callable(judge):
        return judge
    from classifier.model import Classifier

    return Classifier.load(judge).probabilities


class Augmenter:
    def __init__(
        self, model: str | Path, settings: AugmentSettings, seed: int, labelled: Any, judge: Any
    ) -> None:
        self._recipe = (model, settings, seed, labelled, judge)
        self._maker = ViewMaker(model, settings, seed, labelled, load_judge(judge))

    @classmethod
    def from_pretrained(
        cls,
        model: str | Path = STARTER,
        *,
        labelled: Source | None = None,
        judge: str | Path | Judge | None = None,
        seed: int = 0,
        text_column: str | None = None,
        label_column: str | Sequence[str] = (),
        **settings: Any,
    ) -> Self:
        """An augmenter that fills with `model`.

        Args:
            model: a masked LM: a folder, a hub name or `starter`.
            labelled: labelled comments, from which it learns which words carry a label and must stay.
            judge: a model folder, or any function from texts to `[texts, labels]` probabilities.
            seed: decides which tokens are masked.
            text_column: the column of `labelled` that holds the comments, if its name is unusual.
            label_column: likewise for its labels.
            settings: any of the `augment` group, such as `views=3`.
        """
        data = DataSettings().updated({"text_column": text_column, "label_column": label_column})
        rows = None if labelled is None else read_labels(read_table(labelled, data), data)
        return cls(model, AugmentSettings().updated(settings), seed, rows, judge)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """`datasets.map` keys its cache on this, so it names the weights and does not hold them."""
        model, *_, judge = self._recipe
        weights = (
            model_identity(model),
            digest_path(model_folder(judge)) if isinstance(judge, str | Path) else None,
        )
        return _rebuild, (weights, *self._recipe)

    @overload
    def __call__(self, texts: str, labels: Any = None) -> list[str]: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, texts: Iterable[str], labels: Any = None) -> list[list[str]]: ...

    def __call__(self, texts: str | Iterable[str], labels: Any = None) -> list[str] | list[list[str]]:
        """The views of a text, or of each text of a list. `labels` has the same shape as `texts`."""
        single = isinstance(texts, str)
        views = self.views(texts, [labels] if single and labels is not None else labels)
        strings = [[view.text for view in row] for row in views]
        return strings[0] if single else strings

    def views(
        self, texts: str | Iterable[str], labels: Iterable[Any] | None = None, explain: bool = False
    ) -> list[list[View]]:
        """The views of each of `texts`, with their edits. With `explain`, they hold the candidates too.

        `labels` has a label or a list of them for each text. A text with none is protected for every label.
        """
        rows = checked_texts(texts)
        targets = None if labels is None else self._targets(list(labels), len(rows))
        return [
            views
            for start, stop in spans(len(rows), CHUNK_ROWS)
            for views in self._maker.make(
                rows[start:stop], None if targets is None else targets[start:stop], explain
            )[0]
        ]

    def _targets(self, labels: list[Any], rows: int) -> np.ndarray:
        if len(labels) != rows:
            raise KohateError(f"There are {rows} texts, but {len(labels)} labels.")
        if self._maker.lexicon is None:
            raise KohateError("Labels need label safety. Pass labelled=FILE to Augmenter.from_pretrained.")
        names = [name.casefold() for name in self._maker.lexicon.space.names]
        targets = np.zeros((rows, len(names)), dtype=bool)
        for row, cell in enumerate(labels):
            for label in cell if isinstance(cell, list | tuple) else [] if cell is None else [cell]:
                if (name := str(label).strip().casefold()) not in names:
                    raise KohateError(
                        f"The label '{label}' is not in the labelled file. {nearest_hint(name, names)}"
                    )
                targets[row, names.index(name)] = True
        return targets


def _rebuild(weights: object, *recipe: Any) -> Augmenter:
    return Augmenter(*recipe)
