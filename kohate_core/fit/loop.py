"""`fit`: steps, validation, early stopping, averaging and resume, for every objective."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kohate_core.batching import Part
from kohate_core.errors import KohateError
from kohate_core.fit.checkpoints import TrainingState, latest_checkpoint, save_checkpoint
from kohate_core.fit.engine import Engine, Weights, assign, trainable
from kohate_core.fit.objective import Objective
from kohate_core.fit.settings import FitSettings
from kohate_core.runtime.gpu_faults import explaining_gpu_faults
from kohate_core.runtime.hardware import release_free_memory
from kohate_core.runtime.progress import log, progress_bar
from kohate_core.runtime.ranks import new_accelerator, on_first_rank, rank, world_size

BAD_STEPS_ALLOWED = 5
RELEASE_EVERY = 10
AVERAGE_EVERY = 4
LESS_MEMORY = (
    "Raise the `fit.accumulation` of the model that was training, as in --set mlm.fit.accumulation=4 or "
    "--set plm.fit.accumulation=4, which splits each batch and keeps its size."
)


@explaining_gpu_faults(LESS_MEMORY)
def fit(
    objective: Objective,
    batches: Callable[[int, Part], Any],
    steps: int,
    settings: FitSettings,
    *,
    work: Path,
    seed: int,
    label: str,
    validate: Callable[[], dict[str, float]] | None = None,
    logs: Path | None = None,
) -> TrainingState:
    """Train `objective` in place, going on from the newest checkpoint in `work`.

    `batches(step, part)` must depend on its arguments alone. `validate` runs on every rank, with
    `objective` holding the current weights, and must give all ranks the same figures. If they include
    `score`, the best weights by it are kept and the run may stop early. Trackers write below `logs`.
    """
    parts = world_size() * settings.accumulation
    if settings.batch_size < parts:
        raise KohateError(
            f"A batch_size of {settings.batch_size} cannot be split over {world_size()} ranks and "
            f"{settings.accumulation} accumulation rounds. Raise it to at least {parts}."
        )
    own_parts = [Part(number, parts) for number in range(rank(), parts, world_size())]
    run = _Run(objective, settings, steps, work, _start_accelerator(settings, logs or work, label))
    state, interval = run.state, math.ceil(steps / settings.evaluations)
    bad_steps, last_save = 0, time.monotonic()
    with progress_bar(label=label, unit="step", total=steps, initial=state.step) as bar:
        while state.step < steps and not run.out_of_patience():
            step = state.step
            # Dropout then depends on the step alone, and a checkpoint needs no generator state.
            torch.manual_seed(int(np.random.SeedSequence([seed, step, rank()]).generate_state(1)[0]))
            shares = [batches(step, part) for part in own_parts]
            measured = run.engine.step(shares, step / steps, settings.rate_factor(step, steps))
            figures, save_due = run.agree(measured, time.monotonic() - last_save >= settings.save_seconds)
            state.step += 1
            bad_steps = 0 if math.isfinite(figures["loss"]) else bad_steps + 1
            if bad_steps >= min(BAD_STEPS_ALLOWED, steps):
                raise run.divergence()
            if not bad_steps:
                run.count(figures)
                bar.set_postfix_str(f"loss {figures['loss']:.3f}", refresh=False)
            evaluation_due = state.step % interval == 0 or state.step == steps
            if evaluation_due or (settings.average and state.step % AVERAGE_EVERY == 0):
                run.update_objective()
            if evaluation_due:
                run.evaluate(validate)
            if save_due and not bad_steps:
                run.save()
                last_save = time.monotonic()
            if evaluation_due or state.step % RELEASE_EVERY == 0:
                release_free_memory()
            bar.update()
    run.finish()
    return state


def _start_accelerator(settings: FitSettings, logs: Path, label: str) -> Any:
    from accelerate.tracking import get_available_trackers

    available = [str(name) for name in get_available_trackers()]
    if missing := set(settings.trackers) - set(available):
        raise KohateError(
            f"The tracker {', '.join(sorted(missing))} is not installed. "
            f"Installed: {', '.join(available) or 'none'}."
        )
    accelerator = new_accelerator(log_with=list(settings.trackers) or None, project_dir=str(logs))
    accelerator.init_trackers(label.replace(" ", "-"))
    return accelerator


class _Run:
    """The engine holds the weights being trained. The objective holds the ones that are judged."""

    def __init__(
        self, objective: Objective, settings: FitSettings, steps: int, work: Path, accelerator: Any
    ) -> None:
        self.objective, self.settings, self.steps, self.work = objective, settings, steps, work
        self.accelerator = accelerator
        objective.to(accelerator.device).eval()
        checkpoint = on_first_rank(lambda: latest_checkpoint(work))
        self.state = checkpoint.state if checkpoint else TrainingState()
        self.best: Weights = checkpoint.weights("best") if checkpoint else {}
        if checkpoint:
            assign(objective, checkpoint.weights("weights"))
        self.engine = Engine(accelerator, objective, settings)
        if checkpoint:
            if average := checkpoint.weights("average"):
                assign(objective, average)
            if self.state.layout == self.engine.layout:
                self.engine.load_optimizer(checkpoint.folder)
                log.info("Going on from step %d.", self.state.step)
            else:
                log.warning(
                    "Going on from the weights of step %d with a new optimizer: the checkpoint is for %s, "
                    "and this run uses %s.",
                    *(self.state.step, self.state.layout, self.engine.layout),
                )
        self.state.layout = self.engine.layout

    def agree(self, figures: dict[str, torch.Tensor], save_due: bool) -> tuple[dict[str, float], bool]:
        """The ranks' mean figures, and whether any rank's clock calls for a save."""
        values = torch.stack([*figures.values(), figures["loss"].new_tensor(float(save_due))])
        *means, due = self.accelerator.reduce(values, "mean").tolist()
        return dict(zip(figures, means, strict=True)), due > 0

    def count(self, figures: dict[str, float]) -> None:
        for name, value in {**figures, "steps": 1.0}.items():
            self.state.sums[name] = self.state.sums.get(name, 0.0) + value

    def out_of_patience(self) -> bool:
        return self.state.evaluations_without_gain >= (self.settings.patience or math.inf)

    def divergence(self) -> KohateError:
        saved = sorted(self.work.glob("step-*"))
        kept = f"The last good checkpoint is {saved[-1]}." if saved else "No checkpoint had been saved."
        return KohateError(
            f"The loss or the weights are no longer finite at step {self.state.step}. {kept} "
            "Lower learning_rate, or set precision to fp32."
        )

    def _finite(self, weights: Weights) -> Weights:
        if not torch.nn.utils.get_total_norm(list(weights.values())).isfinite():
            raise self.divergence()
        return weights

    @torch.no_grad()
    def update_objective(self) -> None:
        weights = self.engine.weights()
        # The average covers a fixed share of the steps so far, so that the untrained start is soon forgotten.
        horizon = self.settings.average * self.state.step
        for name, weight in trainable(self.objective).items():
            weight.lerp_(weights[name].to(weight.dtype), AVERAGE_EVERY / max(horizon, AVERAGE_EVERY))

    def evaluate(self, validate: Callable[[], dict[str, float]] | None) -> None:
        state, weights = self.state, self._finite(trainable(self.objective))
        counted = state.sums.pop("steps", 1.0)
        entry = {name: total / counted for name, total in state.sums.items()}
        with torch.no_grad():
            entry |= validate() if validate else {}
        if (score := entry.pop("score", None)) is not None:
            state.evaluations_without_gain += 1
            if state.best_score is None or score > state.best_score:
                state.best_score, state.best_step, state.evaluations_without_gain = score, state.step, 0
                self.best = {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}
        state.sums = {}
        state.history.append({"step": state.step, **entry})
        self.accelerator.log(entry, step=state.step)
        log.info(
            "step %d/%d: %s", state.step, self.steps, ", ".join(f"{k} {v:.3f}" for k, v in entry.items())
        )

    def save(self) -> None:
        average = trainable(self.objective) if self.settings.average else {}
        weights = {"weights": self._finite(self.engine.weights()), "average": average, "best": self.best}
        save_checkpoint(self.work, self.state, weights, self.engine.save_optimizer)

    def finish(self) -> None:
        if self.best:
            assign(self.objective, self.best)
        elif not self.settings.average:
            assign(self.objective, self.engine.weights())
        if self.state.step < self.steps:
            log.info("Stopped early. The weights of step %s are kept.", self.state.best_step)
        for tracker in self.accelerator.trackers:
            tracker.finish()
        self.engine.close()
