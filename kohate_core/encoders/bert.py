"""The layers of BERT, ELECTRA and RoBERTa."""

from typing import Any

import torch
from torch import Tensor, nn

from kohate_core.encoders.encoder import LayeredEncoder, attend, dropout
from kohate_core.encoders.packing import Padded


class BertEncoder(LayeredEncoder):
    dropout_settings = ("hidden_dropout_prob", "attention_probs_dropout_prob")
    int8: Any = None
    """Once set, it runs in place of all the layers."""

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.encoder.layer

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        states = self.model.embeddings(
            input_ids=ids,
            token_type_ids=torch.zeros_like(ids),
            position_ids=self._position_ids(ids, positions),
        )
        if hasattr(self.model, "embeddings_project"):
            states = self.model.embeddings_project(states)
        return states

    def _position_ids(self, ids: Tensor, positions: Tensor) -> Tensor:
        return positions

    def run_layers(
        self, states: Tensor, layout: Padded, start: int, stop: int, kept: Tensor | None = None
    ) -> Tensor:
        if self.int8:
            return self.int8(states, layout, kept)
        return super().run_layers(states, layout, start, stop, kept)

    def _layer(self, layer: Any, states: Tensor, layout: Padded, kept: Tensor | None = None) -> Tensor:
        context = self._attend(layer.attention.self, states, layout)
        if kept is not None:
            context, states = context.index_select(0, kept), states.index_select(0, kept)
        states = self._add_and_norm(layer.attention.output, context, states)
        return self._add_and_norm(layer.output, layer.intermediate(states), states)

    def _add_and_norm(self, block: Any, states: Tensor, residual: Tensor) -> Tensor:
        states = block.dense(states)
        if self.training:
            states = dropout(states, block.dropout.p)
        return block.LayerNorm(states + residual)

    def _attend(self, attention: Any, states: Tensor, layout: Padded) -> Tensor:
        projected = (
            layout.scatter(project(states)) for project in (attention.query, attention.key, attention.value)
        )
        query, key, value = (
            each.unflatten(-1, (self.config.num_attention_heads, -1)).transpose(1, 2) for each in projected
        )
        rate = attention.dropout.p if self.training else 0.0
        return layout.gather(attend(query, key, value, layout, rate))


class RobertaEncoder(BertEncoder):
    def _position_ids(self, ids: Tensor, positions: Tensor) -> Tensor:
        """The library counts only tokens that lack the pad id, and some configs give that id to `<s>`."""
        counted = (ids != self.config.pad_token_id).long()
        total = counted.cumsum(-1)
        starts = torch.arange(ids.shape[-1], device=ids.device) - positions
        return (total - (total - counted).gather(-1, starts)) * counted + self.config.pad_token_id
