"""All settings in one tree, and how a recipe, flags and `--set` are layered onto it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

import tomli_w
from pydantic import Field

from augment.mlm.settings import MlmSettings
from augment.settings import AugmentSettings
from classifier.decisions.settings import DecisionSettings
from classifier.embeddings.settings import EmbedSettings
from classifier.networks.plm.settings import PlmSettings
from classifier.settings import TextCnnTraining, TrainSettings
from kohate.evaluation.settings import ReportSettings
from kohate_core.corpus.settings import DataSettings
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.settings import UNSET, Settings, flatten, read_toml
from mixtext.settings import MixTextSettings

RECIPES = Path(__file__).parent / "recipes"
# A stored stage whose record lacks one of these settings ran with this value.
UNRECORDED = [
    ("train.seed_words", []),
    ("train.bundled_seed_words", False),
    ("train.bundled_examples", False),
    ("train.neutral_names", False),
    ("plm.ngrams", False),
    ("mixtext.teacher_rows", 0),
]


class RunSettings(Settings):
    adapt: bool = True
    """Train the masked LM on the corpus. Otherwise `mlm.model` fills as it is."""
    augment: bool = True
    """Make views of the labelled and the unlabeled text."""
    min_masked_accuracy: float = Field(0.1, ge=0, le=1)
    """A masked LM below this on its dev split fills nothing: views are made by deleting and swapping."""
    keep: Literal["better", "trained"] = "better"
    """`better` hands over the linear baseline if the validation rows show it to beat the trained model."""


class Config(Settings):
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the splits, the masks and the training."""
    corpus_seed: int | None = Field(None, ge=0, lt=2**31)
    """A separate seed for the masked LM and the vectors, so that runs with other seeds can share them."""
    data: DataSettings = DataSettings()
    run: RunSettings = RunSettings()
    mlm: MlmSettings = MlmSettings()
    augment: AugmentSettings = AugmentSettings()
    embed: EmbedSettings = EmbedSettings()
    train: TrainSettings = TrainSettings()
    plm: PlmSettings = PlmSettings()
    textcnn: TextCnnTraining = TextCnnTraining()
    mixtext: MixTextSettings = MixTextSettings()
    decisions: DecisionSettings = DecisionSettings()
    report: ReportSettings = ReportSettings()

    @property
    def pretraining_seed(self) -> int:
        return self.seed if self.corpus_seed is None else self.corpus_seed

    def of(self, *groups: str) -> dict[str, Any]:
        """The settings of these groups that a stage's result depends on."""
        settings = flatten(self.model_dump(mode="json", include=set(groups)))
        return {
            key: value
            for key, value in settings.items()
            if not key.endswith((".save_seconds", ".trackers")) and (key, value) not in UNRECORDED
        }

    def as_toml(self) -> str:
        def spelt(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: spelt(item) for key, item in value.items()}
            return UNSET if value is None else value

        return tomli_w.dumps(spelt(self.model_dump(mode="json")))


class Options(TypedDict, total=False):
    """The keyword arguments that every command takes."""

    recipe: str | Path | None
    settings: Mapping[str, Any] | None
    text_column: str | None
    label_column: str | list[str] | None
    encoding: str | None
    seed: int | None


_SETTING_OF = {
    "text_column": "data.text_column",
    "label_column": "data.label_column",
    "encoding": "data.encoding",
    "seed": "seed",
}


def default_recipe() -> str:
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"


def recipe_settings(recipe: str | Path, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The dotted settings of a named recipe, or of a TOML file, which may name a `base` recipe."""
    named = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = named.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise KohateError(f"The recipe '{recipe}' is not a file. {nearest_hint(str(recipe), named)}")
    if path in within:
        raise KohateError(f"The recipe {path} has itself as its base.")
    settings = flatten(read_toml(path))
    base = recipe_settings(str(settings.pop("base")), (*within, path)) if "base" in settings else {}
    return base | settings


def resolve(options: Options, flags: Mapping[str, Any] = {}, recipe: str | None = None) -> Config:
    """Defaults, then the recipe, then the command's own flags, then `settings`."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"Unexpected keyword argument: {', '.join(sorted(unknown))}")
    chosen = options.get("recipe") or recipe
    named = {setting: options.get(name) for name, setting in _SETTING_OF.items()} | dict(flags)
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in named.items()
        if value is not None
    }
    changes = (recipe_settings(chosen) if chosen else {}) | given | flatten(options.get("settings") or {})
    return Config().updated(changes)
