"""The layers of ModernBERT: rotary positions, gated MLPs, and a norm before each block."""

from typing import Any

import torch
from torch import Tensor, nn

from kohate_core.encoders.encoder import LayeredEncoder, attend, dropout
from kohate_core.encoders.packing import Padded


class ModernBertEncoder(LayeredEncoder):
    dropout_settings = ("embedding_dropout", "mlp_dropout")

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.layers

    def keep_layers(self, depth: int) -> None:
        super().keep_layers(depth)
        self.config.layer_types = self.config.layer_types[:depth]

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        return self.model.embeddings(input_ids=ids)

    def _layer(self, layer: Any, states: Tensor, layout: Padded, kept: Tensor | None = None) -> Tensor:
        context = self._attend(layer, layer.attn_norm(states), layout)
        if kept is not None:
            context, states = context.index_select(0, kept), states.index_select(0, kept)
        states = states + layer.attn.Wo(context)
        mlp = layer.mlp
        values, gates = mlp.Wi(layer.mlp_norm(states)).chunk(2, -1)
        hidden = mlp.act(values.contiguous()) * gates
        states = states + mlp.Wo(dropout(hidden, mlp.drop.p) if self.training else hidden)
        return self.model.final_norm(states) if layer is self.layers[-1] else states

    def _attend(self, layer: Any, states: Tensor, layout: Padded) -> Tensor:
        projected = layer.attn.Wqkv(layout.scatter(states))
        query, key, value = projected.unflatten(-1, (3, self.config.num_attention_heads, -1)).unbind(-3)
        # Rotations and windows depend only on the distance between two tokens. So a comment that shares
        # a row with others needs no positions of its own.
        places = torch.arange(projected.shape[1], device=states.device)
        cos, sin = self.model.rotary_emb(projected, places[None, :, None], layer.attention_type)
        half = cos.shape[-1] // 2
        sin = torch.cat([-sin[..., :half], sin[..., half:]], -1)
        query, key = (torch.addcmul(each * cos, each.roll(half, -1), sin) for each in (query, key))
        visible = layout
        if layer.attention_type == "sliding_attention":
            visible = Padded(
                layout.allowed & ((places[:, None] - places).abs() <= self.config.sliding_window)
            )
        query, key, value = (each.transpose(1, 2) for each in (query, key, value))
        return layout.gather(attend(query, key, value, visible, 0.0))
