"""A linear layer in 8-bit integers, which a CPU with VNNI multiplies at twice its bf16 rate."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

ZERO = 128


class Int8Linear(nn.Module):
    """Rounds each token on its own scale, so that its result does not depend on the batch.

    A few channels of a trained encoder are far larger than the rest, and would take all the levels. So each
    is centred, and shares its spread with the weights that read it (Xiao et al., SmoothQuant, 2023).
    """

    def __init__(self, linears: Sequence[nn.Linear], typical: Tensor) -> None:
        """The outputs of `linears` come side by side. `typical` is a sample of their input."""
        super().__init__()
        weight = torch.cat([linear.weight for linear in linears]).float()
        bias, dtype = torch.cat([linear.bias for linear in linears]).float(), linears[0].weight.dtype
        centre = typical.float().mean(0)
        spread = ((typical - centre).square().mean(0) / (weight.square().mean(0) + 1e-12)) ** 0.25
        self.factor = (1 / spread.clamp_min(spread.median() / 4 + 1e-6)).to(dtype)
        self.shift = (-centre * self.factor).to(dtype)
        weight /= self.factor
        self.in_features, self.bias = len(centre), (bias - weight @ self.shift.float()).to(dtype)
        self.steps = weight.abs().amax(1).clamp_min(1e-12) / (ZERO - 1)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = weight.div_(self.steps[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)

    def forward(self, states: Tensor) -> Tensor:
        values = torch.addcmul(self.shift, states, self.factor)
        # Positive floats sort as their bits do, and integers are far quicker to compare.
        bits = values.abs().view(torch.int16 if values.element_size() == 2 else torch.int32)
        steps = bits.amax(1, keepdim=True).view(values.dtype).clamp_min_(1e-6).div_(ZERO - 2)
        # oneDNN's kernel for signed input is thousands of times slower on some CPUs.
        unsigned = values.div_(steps).round_().to(torch.int8).view(torch.uint8).bitwise_xor_(ZERO)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned,
            1.0,
            ZERO,
            self.packed,
            self.steps,
            self.zeros,
            None,
            1.0,
            0,
            values.dtype,
            "none",
            [],
            "",
        )
        return torch.addcmul(self.bias, products, steps, out=products)
