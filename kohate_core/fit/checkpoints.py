"""Checkpoints: whole or absent, with the one before kept in case the newest is damaged."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors.torch import load_file, save_file

from kohate_core.errors import KohateError
from kohate_core.fit.engine import Weights
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import gather, on_first_rank
from kohate_core.storage.atomic import remove, write_json
from kohate_core.storage.digests import digest_path

FORMAT_VERSION = 1
KEPT = 2


@dataclass
class TrainingState:
    step: int = 0
    layout: str = ""
    history: list[dict[str, float]] = field(default_factory=list)
    sums: dict[str, float] = field(default_factory=dict)
    """The figures of the steps since the last history entry, added up, with their count as `steps`."""
    best_score: float | None = None
    best_step: int | None = None
    evaluations_without_gain: int = 0


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    state: TrainingState

    def weights(self, name: str) -> Weights:
        path = self.folder / f"{name}.safetensors"
        mapped = load_file(path) if path.exists() else {}
        # The folder is deleted two saves from now, which Windows refuses while a tensor maps its file.
        return {name: weight.clone() for name, weight in mapped.items()}


def save_checkpoint(
    work: Path, state: TrainingState, weights: dict[str, Weights], save_optimizer: Callable[[Path], None]
) -> None:
    """Every rank must call this."""
    draft = work / "saving"

    def write_weights() -> None:
        remove(draft)
        draft.mkdir(parents=True)
        for name, tensors in weights.items():
            if tensors:
                save_file(
                    {k: v.detach().contiguous() for k, v in tensors.items()}, draft / f"{name}.safetensors"
                )

    def finish() -> None:
        record = {"format_version": FORMAT_VERSION, "digest": digest_path(draft), "state": asdict(state)}
        write_json(draft / ".state.json", record)
        target = work / f"step-{state.step:09d}"
        remove(target)
        draft.replace(target)
        for old in sorted(work.glob("step-*"))[:-KEPT]:
            remove(old)

    on_first_rank(write_weights)
    save_optimizer(draft)
    gather(None)
    on_first_rank(finish)


def latest_checkpoint(work: Path) -> Checkpoint | None:
    for folder in sorted(work.glob("step-*"), reverse=True):
        try:
            record = json.loads((folder / ".state.json").read_text(encoding="utf-8"))
        except OSError, ValueError:
            record = {}
        if record.get("format_version", 0) > FORMAT_VERSION:
            raise KohateError(
                f"{folder} has checkpoint format {record['format_version']}, but this kohate reads up to "
                f"{FORMAT_VERSION}. Upgrade kohate."
            )
        if record.get("digest") == digest_path(folder):
            return Checkpoint(folder, TrainingState(**record["state"]))
        log.warning("The checkpoint %s is damaged. Its steps will be trained again.", folder)
    return None
