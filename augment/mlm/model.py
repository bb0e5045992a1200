"""A masked LM whose head runs on the masked positions only."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kohate_core.encoders.loading import FAMILIES, encoder_of
from kohate_core.layered import Inputs

NEW_HEAD_LOGIT_SPREAD = 0.5


class MaskedLm(nn.Module):
    def __init__(self, pretrained: Any) -> None:
        super().__init__()
        self.encoder = encoder_of(pretrained.base_model)
        names = FAMILIES[pretrained.config.model_type].head
        self.head = nn.Sequential(*(getattr(pretrained, name) for name in names))

    def forward(self, inputs: Inputs, chosen: Tensor) -> Tensor:
        """Logits, `[chosen positions, vocabulary]`."""
        return self.head(self.encoder.read(inputs, chosen))


@torch.no_grad()
def prepare_new_head(pretrained: Any, counts: np.ndarray) -> None:
    """Start a new head as the corpus's unigram model, nudged towards the tokens that the state is near."""
    decoder = pretrained.get_output_embeddings()
    decoder.bias.copy_(torch.from_numpy(np.log((counts + 0.1) / (counts + 0.1).sum())))
    for module in MaskedLm(pretrained).head.modules():
        if isinstance(module, nn.LayerNorm):
            module.weight.fill_(min(1.0, NEW_HEAD_LOGIT_SPREAD / float(decoder.weight.norm(dim=1).mean())))


@contextmanager
def only_rows(pretrained: Any, rows: np.ndarray) -> Iterator[Tensor]:
    """Shrink the vocabulary to `rows` for a while, and yield the map from old ids to new ones.

    Korean comments use 3% of XLM-R's vocabulary, whose table is two thirds of its weights.
    """
    embedding, decoder = pretrained.get_input_embeddings(), pretrained.get_output_embeddings()
    # The input and output embeddings may be one parameter. Looking it up by identity cuts it once, and keeps
    # it shared.
    whole = {weight: weight.data for weight in (embedding.weight, decoder.weight, decoder.bias)}
    index, padding = torch.from_numpy(rows), embedding.padding_idx
    renumbered = torch.zeros(len(embedding.weight), dtype=torch.long)
    renumbered[index] = torch.arange(len(rows))
    for weight, table in whole.items():
        weight.data = table[index]
    embedding.padding_idx = None if padding is None else int(renumbered[padding])
    try:
        yield renumbered
    finally:
        pretrained.cpu()
        embedding.padding_idx = padding
        for weight, table in whole.items():
            weight.data = table.index_copy_(0, index, weight.data)
