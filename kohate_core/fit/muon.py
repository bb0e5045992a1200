"""Muon (Jordan et al., 2024) for an encoder's matrices, and AdamW for every other weight."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
# The root mean square of a typical AdamW update. Matching it lets both optimizers share one rate.
ADAMW_UPDATE_SIZE = 0.2


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with their singular values moved close to 1.

    `torch.optim.Muon` does this in bf16, which a CPU without bf16 emulates many times more slowly.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    result = matrices / matrices.norm(dim=(-2, -1), keepdim=True).clamp_min(1e-7)
    for _ in range(ITERATIONS):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, polynomial, result, beta=linear)
    return result


class MuonAdamW(torch.optim.AdamW):
    """Groups marked `muon` take Muon's step. With no such group, this is plain AdamW."""

    def step(self, closure: Any = None) -> Any:
        # `GradScaler` leaves it to a fused optimizer to skip a step whose gradients overflowed.
        if getattr(self, "found_inf", False):
            return None
        with torch.no_grad():
            for group in self.param_groups:
                if group.get("muon"):
                    self._muon_step(group)
        return super().step(closure)

    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                # Loading an AdamW's state asks every weight for its `step`.
                state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
            momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
            by_shape[weight.shape].append((weight, weight.grad.lerp(momentum, MOMENTUM)))
            # AdamW passes over a weight that has no gradient.
            weight.grad = None
        for shape, pairs in by_shape.items():
            weights, directions = zip(*pairs, strict=True)
            size = group["lr"] * ADAMW_UPDATE_SIZE * max(shape) ** 0.5
            for weight, update in zip(weights, orthogonalised(torch.stack(directions)), strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=size)
