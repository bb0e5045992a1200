"""One optimizer step, the same on one process, under DDP and under ZeRO."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from kohate_core.fit.muon import MuonAdamW
from kohate_core.fit.objective import Objective
from kohate_core.fit.settings import FitSettings
from kohate_core.runtime.hardware import autocast, number_type, to_device
from kohate_core.runtime.ranks import rank

Weights = dict[str, Tensor]
LARGEST_GRADIENT_NORM = 1.0


def trainable(module: nn.Module) -> Weights:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


@torch.no_grad()
def assign(module: nn.Module, weights: Weights) -> None:
    for name, weight in trainable(module).items():
        weight.copy_(weights[name])


class Engine:
    """Trains a copy of the objective. The original stays an ordinary module, whatever ZeRO does."""

    def __init__(self, accelerator: Any, objective: Objective, settings: FitSettings) -> None:
        self.accelerator, self.settings = accelerator, settings
        plugin = accelerator.state.deepspeed_plugin
        self.zero_stage: int | None = plugin.zero_stage if plugin else None
        # DeepSpeed casts and partitions frozen tensors too, so its copy may share none.
        frozen = [*objective.buffers(), *(p for p in objective.parameters() if not p.requires_grad)]
        self.module = copy.deepcopy(objective, {} if plugin else {id(tensor): tensor for tensor in frozen})
        self.module.train()
        accelerator.gradient_accumulation_steps = settings.accumulation
        if plugin:
            # kohate splits each batch itself. DeepSpeed insists on batch sizes that multiply out, and does
            # not use them.
            plugin.deepspeed_config.update(
                train_micro_batch_size_per_gpu=1,
                gradient_accumulation_steps=settings.accumulation,
                train_batch_size=settings.accumulation * accelerator.num_processes,
                gradient_clipping=LARGEST_GRADIENT_NORM,
            )
        self.model, self.optimizer = accelerator.prepare(self.module, self._optimizer())
        launcher_decides = plugin is not None or accelerator.mixed_precision != "no"
        self.precision = "fp32" if launcher_decides else settings.precision
        # Small gradients vanish in fp16 unless the loss is scaled up.
        is_fp16 = number_type(self.precision) == torch.float16
        self.scaler = torch.amp.GradScaler(accelerator.device.type, init_scale=2.0**10, enabled=is_fp16)

    @property
    def layout(self) -> str:
        """Optimizer state can be resumed only under the same layout."""
        if self.zero_stage is None:
            return "plain Muon" if self.module.muon_matrices() else "plain AdamW"
        return f"ZeRO-{self.zero_stage} on {self.accelerator.num_processes} ranks"

    def _optimizer(self) -> torch.optim.Optimizer:
        rates = self.module.parameter_rates()
        # ZeRO hands its optimizer flat slices of the weights, and Muon needs whole matrices.
        matrices = set(self.module.muon_matrices()) if self.zero_stage is None else set()
        groups: dict[tuple[float, float, bool], list[Tensor]] = defaultdict(list)
        for name, weight in trainable(self.module).items():
            prefix = max((prefix for prefix in rates if name.startswith(prefix)), key=len, default="")
            peak = self.settings.learning_rate * rates.get(prefix, 1.0)
            decay = self.settings.weight_decay if weight.ndim > 1 else 0.0
            groups[peak, decay, weight in matrices].append(weight)
        return (MuonAdamW if matrices else torch.optim.AdamW)(
            [
                {"params": weights, "peak": peak, "weight_decay": decay, "muon": muon}
                for (peak, decay, muon), weights in groups.items()
            ],
            eps=self.settings.epsilon,
            fused=True,
        )

    def step(self, batches: Sequence[Any], progress: float, rate_factor: float) -> dict[str, Tensor]:
        """Train on this rank's parts of one batch. The returned loss is NaN if the step was unusable."""
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak"] * rate_factor
        figures: dict[str, Tensor] = {}
        for batch in batches:
            with self.accelerator.accumulate(self.model):
                with autocast(self.precision):
                    loss, diagnostics = self.model(to_device(batch, self.accelerator.device), progress)
                # Under DeepSpeed, the last of these calls also clips and steps.
                self.accelerator.backward(self.scaler.scale(loss))
            for name, value in {"loss": loss, **diagnostics}.items():
                figures[name] = figures.get(name, 0) + value.detach().float() / len(batches)
        if self.zero_stage is None:
            self.scaler.unscale_(self.optimizer)
            norm = self.accelerator.clip_grad_norm_(self.model.parameters(), LARGEST_GRADIENT_NORM)
            # In fp16 an overflow is expected now and then: the step is skipped, and the scale lowered.
            if self.accelerator.scaler is not None or norm.isfinite():
                self.optimizer.step()
            elif not self.scaler.is_enabled():
                figures["loss"] = figures["loss"] * torch.nan
            self.scaler.update()
            self.optimizer.zero_grad()
        return figures

    def weights(self) -> Weights:
        """The whole trainable weights. Every rank must call this."""
        weights = trainable(self.module)
        if self.zero_stage != 3:
            return {name: weight.detach() for name, weight in weights.items()}
        from deepspeed import zero

        with zero.GatheredParameters(list(weights.values())):
            return {name: weight.detach().clone() for name, weight in weights.items()}

    def save_optimizer(self, folder: Path) -> None:
        """Every rank must call this."""
        if self.zero_stage is not None:
            self.model.save_checkpoint(str(folder), tag="zero", exclude_frozen_parameters=True)
        elif rank() == 0:
            # Through a Python file, a full disk is an OSError and not a RuntimeError.
            with (folder / "optimizer.pt").open("wb") as file:
                torch.save(self.optimizer.state_dict(), file)

    def load_optimizer(self, folder: Path) -> None:
        if self.zero_stage is not None:
            self.model.load_checkpoint(str(folder), tag="zero", load_module_strict=False)
        else:
            self.optimizer.load_state_dict(torch.load(folder / "optimizer.pt", "cpu", weights_only=True))

    def close(self) -> None:
        self.accelerator.free_memory()
