"""All settings in one tree, and how a recipe, flags and `--set` are layered onto it."""

from collections.abc import Iterable, Mapping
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
from kohate.migration import GONE, migrated_file
from kohate_core.corpus.settings import DataSettings
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.fit.settings import LoopSettings
from kohate_core.runtime.progress import log
from kohate_core.settings import UNSET, Settings, flatten, read_toml
from mixtext.settings import MixTextSettings

RECIPES = Path(__file__).parent / "recipes"
STAGE_GROUPS = frozenset({"run", "mlm", "augment", "embed", "train", "plm", "textcnn", "fit", "mixtext"})


class RunSettings(Settings):
    adapt: bool = True
    """Train the masked LM on the corpus. Otherwise `mlm.model` fills as it is."""
    augment: bool = True
    """Make views of the raw comments in the pool."""
    min_masked_accuracy: float = Field(0.08, ge=0, le=1)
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
    fit: LoopSettings = LoopSettings()
    mixtext: MixTextSettings = MixTextSettings()
    decisions: DecisionSettings = DecisionSettings()
    report: ReportSettings = ReportSettings()

    @property
    def pretraining_seed(self) -> int:
        return self.seed if self.corpus_seed is None else self.corpus_seed

    @property
    def teacher_share(self) -> float:
        """A first-token head exists to be exported as a plain checkpoint, which has no room for a teacher."""
        if (self.train.classifier, self.plm.head) == ("plm", "first"):
            return 0.0
        return 0.5 if self.train.blend is None else self.train.blend

    def of(self, *groups: str) -> dict[str, Any]:
        """The settings of these groups that a stage's result depends on."""
        settings = flatten(self.model_dump(mode="json", include=set(groups)))
        return {
            key: value for key, value in settings.items() if not key.endswith((".save_seconds", ".trackers"))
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
    """A named set of settings, such as `offline`, or a TOML file of your own."""
    settings: Mapping[str, Any] | None
    """Single settings by their dotted names, as in `{"data.sheet": "3월"}`. They overrule the recipe."""
    text_column: str | None
    """The column that holds the comments, if its name is not a usual one."""
    label_column: str | list[str] | None
    """The column that holds the labels, or several 0/1 columns."""
    encoding: str | None
    """The encoding of text files, if it is not UTF-8, CP949 or UTF-16."""
    seed: int | None
    """Seeds the splits, the masks and the training."""


_SETTING_OF = {
    "text_column": "data.text_column",
    "label_column": "data.label_column",
    "encoding": "data.encoding",
    "seed": "seed",
}


def default_recipe() -> str:
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"


def recipe_file(options: Options) -> Path | None:
    """The user's own recipe, which is one of a command's inputs."""
    path = Path(options.get("recipe") or "")
    return path if path.is_file() else None


def recipe_settings(recipe: str | Path, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The dotted settings of a named recipe, or of a TOML file, which may name a `base` recipe."""
    named = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = named.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise KohateError(f"The recipe '{recipe}' is not a file. {nearest_hint(str(recipe), named)}")
    if path in within:
        raise KohateError(f"The recipe {path} has itself as its base.")
    settings = migrated_file(flatten(read_toml(path)), path)
    base = recipe_settings(str(settings.pop("base")), (*within, path)) if "base" in settings else {}
    return base | settings


def resolve(
    options: Options,
    flags: Mapping[str, Any] = {},
    recipe: str | None = None,
    uses: tuple[str, ...] | None = None,
) -> Config:
    """Defaults, then the recipe, then the command's own flags, then `settings`.

    `uses` lists the settings, or groups of them, that the command reads. Asking for another is an error.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"Unexpected keyword argument: {', '.join(sorted(unknown))}")
    chosen = options.get("recipe") or recipe
    named = {setting: options.get(name) for name, setting in _SETTING_OF.items()} | dict(flags)
    given = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in named.items()
        if value is not None
    }
    asked = flatten(options.get("settings") or {})
    if gone := sorted(asked.keys() & GONE):
        raise KohateError(f"The setting {gone[0]} no longer exists. The changelog says what took its place.")
    base = recipe_settings(chosen) if chosen else {}
    config = Config().updated(base | given | asked)
    if uses is not None:
        _refuse_unused(asked, uses)
    return config


def _refuse_unused(asked: Iterable[str], uses: tuple[str, ...]) -> None:
    unused = [key for key in asked if not any(f"{key}.".startswith(f"{use}.") for use in uses)]
    # A script often hands one set of settings to each stage in turn, and each takes its own part.
    is_a_stage = not STAGE_GROUPS.isdisjoint(uses)
    if refused := [key for key in unused if not (is_a_stage and key.partition(".")[0] in STAGE_GROUPS)]:
        hint = " To change a model's thresholds, use `kohate calibrate`." * refused[0].startswith(
            "decisions."
        )
        raise KohateError(
            f"This command would ignore the setting {refused[0]}. It reads: {', '.join(uses)}.{hint}"
        )
    if unused:
        log.warning(
            "These settings are for other stages, which this command does not run: %s.", ", ".join(unused)
        )
