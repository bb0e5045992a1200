"""Kim's parallel convolutions and their pooling: the body of the TextCNN, and a head for a PLM."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from classifier.networks.textcnn.settings import Pooling
from kohate_core.layered import Stream

LOCAL_REGIONS = 4


class ConvolutionBlock(nn.Module):
    """One window of each width is centred on every token, so a text of any length has some."""

    def __init__(self, in_width: int, widths: Sequence[int], filters: int, pooling: Pooling = "max") -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.pooling = pooling
        # Conv1d, spelt as Conv2d: only that has a channels-last kernel, which is twice as fast on a CPU.
        self.convolutions = nn.ModuleList(nn.Conv2d(in_width, filters, (1, width)) for width in widths)
        self.out_width = len(widths) * filters * {"max": 1, "max-mean": 2, "local": LOCAL_REGIONS}[pooling]

    def forward(self, stream: Stream) -> Tensor:
        # A window at a text's edge must see zeros, whatever the batch was padded with.
        states = stream.states * (stream.mask > 0).unsqueeze(-1)
        pooled = []
        for width, convolution in zip(self.widths, self.convolutions, strict=True):
            padded = functional.pad(states, (0, 0, (width - 1) // 2, width // 2))
            responses = convolution(padded.unsqueeze(1).permute(0, 3, 1, 2)).squeeze(2).transpose(1, 2)
            pooled.append(self._pool(responses, stream.mask))
        return torch.cat(pooled, dim=1)

    def _pool(self, responses: Tensor, mask: Tensor) -> Tensor:
        """ReLU's floor is 0, so a product masks padding, and also honours a mixed, soft mask."""
        weights = mask.to(responses.dtype).unsqueeze(-1)
        responses = responses * weights
        if self.pooling == "local":
            regions = _regions(mask).unsqueeze(-1)
            return torch.cat(
                [(responses * (regions == part)).amax(1) for part in range(LOCAL_REGIONS)], 1
            ).relu()
        # ReLU commutes with the maximum, and is far cheaper after it.
        strongest = responses.amax(1).relu()
        if self.pooling == "max":
            return strongest
        return torch.cat([strongest, responses.relu().sum(1) / weights.sum(1).clamp_min(1e-6)], 1)


def _regions(mask: Tensor) -> Tensor:
    """The part of its own text that each token lies in. Fixed strides would tie the width to the padding."""
    present = (mask > 0).long()
    return (present.cumsum(1) - 1) * LOCAL_REGIONS // present.sum(1, keepdim=True).clamp_min(1)
