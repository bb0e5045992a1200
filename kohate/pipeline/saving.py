"""From a trained network and its teacher to a model folder with thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from classifier.decisions.fitting import fit_policy
from classifier.decisions.policy import Policy
from classifier.kinds import KINDS
from classifier.linear.baseline import LinearScorer
from classifier.manifest import Manifest
from classifier.metrics import macro_f1
from classifier.model import Classifier, save_seen
from classifier.posts import NEW_MODELS
from classifier.prediction import outputs_to_fit
from classifier.scorer import Scorer
from classifier.teacher.blend import TEACHER_FOLDER, Blend
from classifier.teacher.model import Teacher
from kohate.config import Config
from kohate.data.splits import Splits
from kohate.pipeline.start import Start
from kohate_core.batching import sample_rows
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.messages import Message, _

if TYPE_CHECKING:
    from classifier.networks.base import Network

# Two models' logits are matched rank for rank on this many comments.
REFERENCE_ROWS = 2000


@dataclass(frozen=True)
class Trained:
    network: Network | None
    linear: Teacher | LinearScorer | None
    start: Start | None = None
    out_of_fold: np.ndarray | None = None
    """The linear model's logits for each training row, from a fit that did not see it."""
    method: str = "supervised"
    history: list[dict[str, float]] = field(default_factory=list)
    notes: Sequence[str] = ()
    teacher_share: float = 0.0


class _Cached:
    """Setting the band and the thresholds scores the same comments three times."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.window, self.known = scorer, scorer.window, dict[str, np.ndarray]()

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self.known.update(zip(new, self.scorer.logits(new), strict=True))
        return np.stack([self.known[text] for text in texts])


def save_model(trained: Trained, manifest: Manifest, folder: Path) -> None:
    """Everything but the manifest itself, whose thresholds are set on what is saved here."""
    if trained.network:
        from classifier.networks.saving import save_network

        save_network(trained.network, folder)
    if trained.linear:
        home = folder / TEACHER_FOLDER if trained.network else folder
        trained.linear.save(home)
        if trained.network:
            alone = {"kind": "teacher", "teacher_share": 0.0, "network_band": None, "record": {}}
            manifest.model_copy(update=alone).save(home)


def calibrate_and_save(trained: Trained, splits: Splits, config: Config, folder: Path) -> dict[str, Any]:
    """The thresholds are set on the model as it was saved, which is how users will load it."""
    space, validation, start = splits.train.space, splits.validation, trained.start
    manifest = Manifest(
        kind=config.train.classifier,
        labels=space.names,
        multi_label=space.multi_label,
        clean_label=space.clean,
        normalisation=config.train.normalisation,
        posts=NEW_MODELS,
        side_outputs=start.side_outputs if start else (),
        teacher_share=trained.teacher_share,
        record={
            "description": _description(trained, bool(len(splits.train)), config).stored(),
            "method": trained.method,
            "priors": [Path(config.train.start_from).name] * bool(start),
            "history": trained.history,
            "data": splits.counts,
            "notes": [Message.load(note).stored() for note in trained.notes],
        },
    )
    save_model(trained, manifest, folder)
    model = Classifier(manifest, folder)
    if isinstance(model.scorer, Blend):
        model.scorer = replace(model.scorer, network=_Cached(model.scorer.network))
    policy = _policy(model, trained, splits, config)
    if isinstance(blend := model.scorer, Blend) and (
        band := blend.band_for(splits.normalised(splits.traffic), policy)
    ):
        # The thresholds are set again, since they must hold for the scores that users get.
        manifest, model.scorer = manifest.model_copy(update={"network_band": band}), replace(blend, band=band)
        policy = _policy(model, trained, splits, config)
    seen = [*splits.train.texts, *splits.normalised(splits.train.texts)]
    save_seen(seen, folder, start.model if start else None)
    (folder / "settings.toml").write_text(config.as_toml(), encoding="utf-8")
    manifest.model_copy(update={"policy": policy}).save(folder)
    predicted = policy.answers(outputs_to_fit(model, validation.texts, space), space).chosen
    return {
        "validation_macro_f1": macro_f1(validation.targets, predicted) if len(validation) else None,
        "validation_rows": len(validation),
        "load": policy.load and policy.load.model_dump(),
    }


def _policy(model: Classifier, trained: Trained, splits: Splits, config: Config) -> Policy:
    space = model.space
    return fit_policy(
        outputs_to_fit(model, splits.validation.texts, space),
        splits.validation,
        config.decisions,
        out_of_fold=_out_of_fold(trained, model, splits),
        traffic=outputs_to_fit(model, splits.traffic if space.clean is not None else [], space),
        starter=splits.starter_log_odds,
    )


def _description(trained: Trained, has_labels: bool, config: Config) -> Message:
    if not trained.network:
        return Message.load(KINDS[config.train.classifier].title)
    is_plm = config.train.classifier == "plm"
    name = config.plm.model if is_plm else f"TextCNN ({config.textcnn.variant})"
    if not has_labels:
        return _("{name}, adapted to raw comments with no labels", name=name)
    if trained.method == "supervised":
        return _("{name}, trained on the labels", name=name)
    return _(
        "{name}, trained with {method}", name=name, method="TMix" if trained.method == "tmix" else "MixText"
    )


def _out_of_fold(trained: Trained, model: Classifier, splits: Splits) -> tuple[np.ndarray, Labelled] | None:
    """Only a linear model is cheap enough to fit for each fold, so its logits stand in for the whole's."""
    rows, space = splits.train, splits.train.space
    if trained.linear is None or trained.out_of_fold is None or not len(rows):
        return None
    texts = splits.traffic if len(splits.traffic) >= len(rows) / 4 else rows.texts
    sample = [texts[row] for row in sample_rows(len(texts), REFERENCE_ROWS, 0).tolist()]
    own = trained.linear.logits(splits.normalised(sample))[:, : len(space.names)]
    logits, own, wanted = (_centred(each, space) for each in (trained.out_of_fold, own, model.logits(sample)))
    logits = np.column_stack(list(map(matched_by_rank, logits.T, own.T, wanted.T, strict=True)))
    # The starting model looks perfect on rows that it was trained on.
    new = np.flatnonzero(~trained.start.model.seen(rows.texts)) if trained.start else np.arange(len(rows))
    return logits[new], rows.take(new)


def matched_by_rank(scores: np.ndarray, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """One model's `scores` on another's scale. `own` and `wanted` are what the two give the same comments.

    A network's scores have longer tails, so matching only the mean and the spread would misplace the abuse.
    """
    beyond = scores - scores.clip(own.min(), own.max())
    return np.interp(scores, np.sort(own), np.sort(wanted)) + beyond * wanted.std() / (own.std() + 1e-6)


def _centred(logits: np.ndarray, space: LabelSpace) -> np.ndarray:
    """Among classes that exclude each other, only the differences between logits mean anything."""
    return logits if space.multi_label else logits - logits.mean(1, keepdims=True)
