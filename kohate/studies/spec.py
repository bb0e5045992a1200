"""A study's TOML file, and the cells that it asks for."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from kohate.config import Config, Options, resolve
from kohate.data.inputs import is_task
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.settings import flatten, read_toml

# These decide which rows are labelled, and every method must get the same ones.
SHARED_ONLY = ("seed", "data.", "train.labels_per_class", "train.validation_share")
USES = tuple(group for group in Config.model_fields if group != "report")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Task(Strict):
    train: str
    """A task name, or a file."""
    test: str | None = None
    unlabeled: list[str] = []
    background: list[str] = []


@dataclass(frozen=True)
class Cell:
    task: str
    budget: int | Literal["all"]
    method: str
    seed: int
    config: Config


class Spec(Strict):
    title: str = "Study"
    tasks: dict[str, Task] = Field(min_length=1)
    labels_per_class: list[PositiveInt | Literal["all"]] = Field(["all"], min_length=1)
    seeds: list[NonNegativeInt] = Field([0, 1, 2], min_length=1)
    recipe: str | None = None
    start_from: str | None = None
    """The starting model of every method: `starter`, a model folder, or `none` for a clean experiment."""
    settings: dict[str, Any] = {}
    methods: dict[str, dict[str, Any]] = Field(min_length=1)
    """Each method's own settings, and perhaps its own `recipe`."""
    against: str | None = None
    """The method that the others are compared with. Unset, it is the first."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            spec = cls.model_validate(read_toml(path))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise KohateError(
                f"{path}: {'; '.join(faults)}. A spec takes: {', '.join(cls.model_fields)}."
            ) from None
        spec.against = spec.against or next(iter(spec.methods))
        spec.seeds, spec.labels_per_class = (
            list(dict.fromkeys(spec.seeds)),
            list(dict.fromkeys(spec.labels_per_class)),
        )
        if spec.against not in spec.methods:
            raise KohateError(
                f"{path} has no method '{spec.against}'. {nearest_hint(spec.against, spec.methods)}"
            )
        for name, changes in spec.methods.items():
            if own := [key for key in flatten(changes) if key.startswith(SHARED_ONLY)]:
                raise KohateError(
                    f"The method '{name}' sets {own[0]}, which all must share. Move it to [settings]."
                )

        def beside(source: str) -> str:
            return (
                source if is_task(source) or "://" in source else str(path.parent / Path(source).expanduser())
            )

        for name, task in spec.tasks.items():
            if task.test is None and not is_task(task.train):
                raise KohateError(f"The task '{name}' in {path} needs a `test` file to be scored on.")
            task.train, task.test = beside(task.train), task.test and beside(task.test)
            task.unlabeled, task.background = (
                list(map(beside, task.unlabeled)),
                list(map(beside, task.background)),
            )
        return spec

    def cells(self, options: Options) -> list[Cell]:
        """Seed by seed, so that a study that is cut short has whole rows."""
        asked = flatten(self.settings) | dict(options.get("settings") or {})
        shared = resolve({**options, "recipe": None, "settings": asked}, uses=USES)
        cells = []
        for seed, task, budget, method in product(
            self.seeds, self.tasks, self.labels_per_class, self.methods
        ):
            own = flatten(self.methods[method])
            recipe = own.pop("recipe", None) or options.get("recipe") or self.recipe
            settings = (
                {"corpus_seed": self.seeds[0]}
                | ({"train.start_from": self.start_from} if self.start_from else {})
                | flatten(self.settings)
                | own
                | dict(options.get("settings") or {})
            )
            settings |= {"seed": seed, "train.labels_per_class": None if budget == "all" else budget}
            settings |= {
                "data": shared.data.model_dump(),
                "train.validation_share": shared.train.validation_share,
            }
            cells.append(Cell(task, budget, method, seed, resolve({"recipe": recipe, "settings": settings})))
        return cells
