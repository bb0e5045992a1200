"""A transformers encoder, run from any layer to any layer on packed batches."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from kohate_core.encoders.packing import Packing, Padded
from kohate_core.layered import Inputs, Stream


def dropout(states: Tensor, rate: float) -> Tensor:
    """On CPU, random numbers are most of dropout's cost, so each one decides eight elements."""
    if rate == 0 or states.is_cuda:
        return functional.dropout(states, rate)
    dropped = round(rate * 256)
    noise = torch.empty(states.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    kept = noise.view(torch.uint8)[: states.numel()].ge_(dropped).view(states.shape)
    return states * kept.to(states.dtype).mul_(256 / (256 - dropped))


def attend(query: Tensor, key: Tensor, value: Tensor, layout: Padded, rate: float) -> Tensor:
    """Attention over `[rows, heads, positions, width]`, with the heads joined again."""
    if not query.is_cuda and (rate or query.dtype != torch.float32):
        # On CPU the fused kernel is slow in bf16, and slower still with dropout.
        products = query.contiguous() @ key.contiguous().mT
        scores = torch.add(layout.bias, products, alpha=query.shape[-1] ** -0.5)
        context = dropout(scores.softmax(-1).to(value.dtype), rate) @ value
    else:
        context = functional.scaled_dot_product_attention(query, key, value, layout.allowed, rate)
    return context.transpose(1, 2).flatten(2)


class Encoder(nn.Module, ABC):
    """Holds the library's own modules, so the weights stay those of a plain checkpoint."""

    dropout_settings: ClassVar[tuple[str, ...]]
    """The names of the dropout rates in the library's config."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        self.depth: int = model.config.num_hidden_layers
        self.width: int = model.config.hidden_size

    @property
    @abstractmethod
    def layers(self) -> nn.ModuleList: ...

    @abstractmethod
    def run_padded(self, ids: Tensor, mask: Tensor) -> Tensor:
        """The last layer's output, `[rows, positions, width]`, in a form that an exporter can trace."""

    def run_to(self, inputs: Inputs, layer: int) -> Stream:
        """Only a `LayeredEncoder` can stop before its last layer."""
        mask = inputs["attention_mask"]
        return Stream(self.run_padded(inputs["input_ids"], mask) * mask[..., None], mask.float())

    def run_between(self, stream: Stream, start: int, stop: int) -> Stream:
        return stream

    def read(self, inputs: Inputs, chosen: Tensor) -> Tensor:
        """The last layer's output at the chosen positions."""
        return self.run_padded(inputs["input_ids"], inputs["attention_mask"])[chosen]


class LayeredEncoder(Encoder):
    """kohate runs its layers itself, so it can skip padding, and can stop at any layer and go on."""

    @abstractmethod
    def embed(self, ids: Tensor, positions: Tensor) -> Tensor: ...

    @abstractmethod
    def _layer(self, layer: Any, states: Tensor, layout: Padded, kept: Tensor | None = None) -> Tensor:
        """One layer's output, at the tokens `kept` or at all of them."""

    def keep_layers(self, depth: int) -> None:
        """Drop the layers above `depth`."""
        del self.layers[depth:]
        self.depth = self.config.num_hidden_layers = depth

    def run_padded(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.embed(ids, torch.arange(ids.shape[1]).expand_as(ids))
        return self.run_layers(states, Padded(mask[:, None, None, :] > 0), 0, self.depth)

    def run_to(self, inputs: Inputs, layer: int) -> Stream:
        packing = Packing.of(inputs["attention_mask"].bool())
        states = self.run_layers(self._embed_packed(inputs, packing), packing, 0, layer)
        return Stream(packing.unpack(states), packing.mask.float())

    def run_between(self, stream: Stream, start: int, stop: int) -> Stream:
        if start == stop:
            return stream
        packing = Packing.of(stream.mask > 0)
        states = self.run_layers(packing.pack(stream.states), packing, start, stop)
        return Stream(packing.unpack(states), stream.mask)

    def read(self, inputs: Inputs, chosen: Tensor) -> Tensor:
        """Most of the last layer's work is done for the chosen positions only."""
        packing = Packing.of(inputs["attention_mask"].bool())
        return self.read_packed(inputs, packing, packing.pack(chosen).nonzero()[:, 0])

    def read_packed(self, inputs: Inputs, packing: Packing, kept: Tensor) -> Tensor:
        """The part of `read` that `torch.compile` can trace."""
        return self.run_layers(self._embed_packed(inputs, packing), packing, 0, self.depth, kept)

    def _embed_packed(self, inputs: Inputs, packing: Packing) -> Tensor:
        ids = inputs["input_ids"]
        positions = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
        return self.embed(packing.pack(ids)[None], packing.pack(positions)[None])[0]

    def run_layers(
        self, states: Tensor, layout: Padded, start: int, stop: int, kept: Tensor | None = None
    ) -> Tensor:
        kind = states.device.type
        # Under autocast the residual stream is bf16 too, which saves a copy before every product.
        casting = torch.is_autocast_enabled(kind)
        stored = self.model.get_input_embeddings().weight.dtype
        states = states.to(torch.get_autocast_dtype(kind) if casting else stored)
        for layer in self.layers[start:stop]:
            states = self._layer(layer, states, layout, kept if layer is self.layers[-1] else None)
        return states


class LibraryEncoder(Encoder):
    """Runs through transformers' own forward pass, so TMix mixes it after its last layer."""

    def run_padded(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.model(input_ids=ids, attention_mask=mask.long())[0]


class DistilBertEncoder(LibraryEncoder):
    dropout_settings = ("dropout", "attention_dropout")

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.transformer.layer


class DebertaEncoder(LibraryEncoder):
    dropout_settings = ("hidden_dropout_prob", "attention_probs_dropout_prob")

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.encoder.layer
