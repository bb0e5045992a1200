"""The teacher: a linear model over a comment's hashed n-grams."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from classifier.linear.hashed import ngram_product
from classifier.linear.regression import Regression
from classifier.manifest import Manifest
from classifier.scorer import Scorer
from classifier.teacher.priors import NestedModel, Prior, SeedWords
from kohate_core.storage.atomic import write_json

DESCRIPTION = "teacher.json"


def prior_scores(priors: Sequence[Prior], texts: Sequence[str]) -> np.ndarray:
    return np.hstack([np.empty((len(texts), 0), np.float32), *(prior.scores(texts) for prior in priors)])


@dataclass(frozen=True)
class Teacher:
    """`classifier.teacher.fitting` makes one."""

    idf: np.ndarray
    priors: Sequence[Prior]
    regression: Regression
    """Its features are the n-grams' buckets, then the priors' scores."""
    window = 300

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        on_ngrams, on_priors = np.split(self.regression.weight, [len(self.idf)])
        logits = ngram_product(texts, self.idf, on_ngrams) + prior_scores(self.priors, texts) @ on_priors
        return logits + self.regression.bias

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Half precision halves the folder, and moves no score by more than a thousandth.
        weight, bias = self.regression.weight.astype(np.float16), self.regression.bias
        save_file({"idf": self.idf, "weight": weight, "bias": bias}, folder / "weights.safetensors")
        priors = [{"words": prior.words} for prior in self.priors if isinstance(prior, SeedWords)]
        write_json(folder / DESCRIPTION, {"priors": priors})

    @classmethod
    def load(cls, manifest: Manifest, folder: Path, open_model: Callable[[Manifest, Path], Scorer]) -> Self:
        """`open_model` opens the model folders that are nested in it."""
        priors: list[Prior] = []
        for number, prior in enumerate(json.loads((folder / DESCRIPTION).read_bytes())["priors"]):
            if "words" in prior:
                priors.append(SeedWords(tuple(prior["words"])))
                continue
            own = Manifest.load(home := folder / f"prior-{number}")
            priors.append(NestedModel(own, open_model(own, home), manifest.normalisation))
        tables = load_file(folder / "weights.safetensors")
        return cls(tables["idf"], priors, Regression(tables["weight"].astype(np.float32), tables["bias"]))
