"""An encoder with a classification head, as a layered model."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from classifier.linear.bag import NgramBag
from classifier.linear.regression import Regression
from classifier.networks.base import Network
from classifier.networks.convolution import ConvolutionBlock
from classifier.networks.plm.reader import BATCH_CHARACTERS, WINDOW
from classifier.networks.plm.settings import Head, PlmSettings
from kohate_core.batching import batches_by_length
from kohate_core.encoders.encoder import LayeredEncoder
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import (
    encoder_of,
    load_config,
    load_encoder,
    quiet_transformers,
)
from kohate_core.encoders.token_ids import token_limit
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.layered import Hidden, Inputs, Stream, as_tensors
from kohate_core.runtime.hardware import Precision, autocast, number_type, to_device
from kohate_core.runtime.progress import progress_bar

MEMORY_BYTES = 3 << 30
# The widths and the number of each head's filters. A filter keeps its highest response, so harmless text
# around an insult does not dilute it as it would a mean.
FILTERS = {"cnn": ((3, 4, 5), 100), "max": ((1,), 192)}
PAPER_MIX_LAYERS = (7 / 12, 9 / 12, 1.0)


class _Memory(dict[str, Tensor]):
    """The frozen layers' output for each text. The copy of the network that is trained shares it."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Plm(Network):
    batch_characters = BATCH_CHARACTERS

    def __init__(
        self, model: Any, tokenizer: TextTokenizer, label_count: int, head: Head, dropout: float
    ) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self.head = encoder_of(model), tokenizer, head
        self.depth, self.width = self.encoder.depth, self.encoder.width
        self.window = min(WINDOW, token_limit(model.config))
        self.head_rate, self.mask_rate = 1.0, 0.0
        self.precision: Precision = "fp32"
        self.memory = _Memory()
        self.ngrams = None
        width = self.width
        self.hidden_layer: nn.Module = nn.Identity()
        if head in FILTERS:
            self.hidden_layer = ConvolutionBlock(width, *FILTERS[head])
            width = self.hidden_layer.out_width
        elif head == "two-layer":
            self.hidden_layer, width = nn.Sequential(nn.Linear(width, 128), nn.Tanh()), 128
        # All comments' features share a large common part, and differ little. So the head subtracts their
        # mean and divides by their standard deviation.
        self.centre: Tensor
        self.scale: Tensor
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, label_count)

    @classmethod
    def from_pretrained(
        cls, name: str | Path, label_count: int, settings: PlmSettings, precision: Precision = "auto"
    ) -> Self:
        folder = locate(name)
        model = load_encoder(folder, settings.dropout)
        network = cls(
            model, TextTokenizer.load(folder).skipping_unknown(), label_count, settings.head, settings.dropout
        )
        network.head_rate, network.mask_rate = settings.head_rate, settings.mask_rate
        network.precision = precision
        network.freeze(settings)
        return network

    def freeze(self, settings: PlmSettings) -> None:
        """Say which layers train. Call it again if the encoder has lost some."""
        self.depth = self.encoder.depth
        frozen = settings.frozen_layers(self.depth)
        self.encoder.requires_grad_(not frozen)
        self.encoder.layers[frozen:].requires_grad_(True)
        self.lowest_mix_layer = frozen if isinstance(self.encoder, LayeredEncoder) else self.depth

    def default_mix_layers(self) -> tuple[int, ...]:
        return tuple(
            sorted({max(self.lowest_mix_layer, round(share * self.depth)) for share in PAPER_MIX_LAYERS})
        )

    def parameter_rates(self) -> dict[str, float]:
        return {"output.": self.head_rate, "hidden_layer.": self.head_rate}

    @torch.no_grad()
    def start_head(self, centre: np.ndarray, scale: np.ndarray, probe: Regression) -> None:
        """Set the head to a regression on the features, standardised by `centre` and `scale`."""
        weight, bias = probe
        tensors = (self.centre, self.scale, self.output.weight, self.output.bias)
        for tensor, values in zip(tensors, (centre, scale, weight.T, bias), strict=True):
            tensor.copy_(torch.from_numpy(values))

    def collate(self, texts: Sequence[str]) -> Inputs:
        return self._collate_tokens(texts) | (self.ngrams.collate(texts) if self.ngrams else {})

    def _collate_tokens(self, texts: Sequence[str]) -> Inputs:
        if self.memory and all(text in self.memory for text in texts):
            rows = [self.memory[text] for text in texts]
            states = pad_sequence(rows, batch_first=True)
            mask = torch.arange(states.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
            return {"frozen_states": states, "attention_mask": mask}
        return as_tensors(self.tokenizer.inputs(texts, token_limit(self.encoder.config)))

    @torch.no_grad()
    def remember(self, texts: Iterable[str]) -> None:
        if not 0 < self.lowest_mix_layer < self.depth:
            return
        distinct = [text for text in dict.fromkeys(texts) if text not in self.memory]
        if not distinct:
            return
        lengths = self.tokenizer.encode(distinct).lengths + 2
        if lengths.sum() * self.width * number_type(self.precision).itemsize > MEMORY_BYTES:
            return
        self.eval()
        for rows in progress_bar(batches_by_length(lengths, 2048), label="frozen layers", unit="batch"):
            batch = [distinct[row] for row in rows]
            with autocast(self.precision):
                (stream,) = self.run_to(
                    to_device(self.collate(batch), self.centre.device), self.lowest_mix_layer
                )
            for text, states, length in zip(
                batch, stream.states.cpu(), stream.mask.sum(1).tolist(), strict=True
            ):
                self.memory[text] = states[: int(length)]

    def run_to(self, inputs: Inputs, layer: int) -> Hidden:
        if "frozen_states" not in inputs:
            return (self.encoder.run_to(self._masked(inputs), layer),)
        frozen = Stream(inputs["frozen_states"], inputs["attention_mask"].float())
        return (self.encoder.run_between(frozen, self.lowest_mix_layer, layer),)

    def _masked(self, inputs: Inputs) -> Inputs:
        """With some tokens hidden, the network has to use every clue in a comment."""
        if not (self.training and self.mask_rate) or 0 < self.lowest_mix_layer < self.depth:
            return inputs
        ids, tokenizer = inputs["input_ids"], self.tokenizer
        is_text = (ids != tokenizer.first) & (ids != tokenizer.last) & inputs["attention_mask"].bool()
        hidden = is_text & (torch.rand(ids.shape, device=ids.device) < self.mask_rate)
        return inputs | {"input_ids": ids.masked_fill(hidden, tokenizer.mask)}

    def run_from(self, hidden: Hidden, layer: int) -> Tensor:
        return self.classify(self.encoder.run_between(hidden[0], layer, self.depth))

    def forward(self, inputs: Inputs) -> Tensor:
        return self.with_ngrams(super().forward(inputs), inputs)

    def with_ngrams(self, logits: Tensor, inputs: Inputs) -> Tensor:
        return logits + self.ngrams(inputs) if self.ngrams else logits

    def features(self, inputs: Inputs) -> Tensor:
        return self._pool(self.run_to(inputs, self.depth)[0])

    def classify(self, stream: Stream) -> Tensor:
        """Logits from the last layer's output, in full precision: the scaling would magnify rounding."""
        with torch.autocast(stream.states.device.type, enabled=False):
            return self.output(self.dropout(self._pool(stream)))

    def _pool(self, stream: Stream) -> Tensor:
        dtype = self.output.weight.dtype
        stream = Stream(stream.states.to(dtype), stream.mask)
        pooled = (
            stream if self.head in FILTERS else stream.states[:, 0] if self.head == "first" else stream.mean()
        )
        return ((self.hidden_layer(pooled) - self.centre) / self.scale).to(dtype)

    def save_description(self, folder: Path) -> None:
        with quiet_transformers():
            self.encoder.config.save_pretrained(folder / "encoder")
            self.tokenizer.pretrained.save_pretrained(folder / "encoder")
        description = {"head": self.head, "labels": self.output.out_features}
        if self.ngrams:
            description["ngram_buckets"] = self.ngrams.buckets
        (folder / "plm.json").write_text(json.dumps(description), encoding="utf-8")

    @classmethod
    def from_description(cls, folder: Path) -> Self:
        from transformers import AutoModel
        from transformers.initialization import no_init_weights

        description = json.loads((folder / "plm.json").read_text(encoding="utf-8"))
        with no_init_weights():
            model = AutoModel.from_config(
                load_config(folder / "encoder"), dtype=torch.float32, trust_remote_code=False
            )
        model.pooler = None
        labels = description["labels"]
        network = cls(model, TextTokenizer.load(folder / "encoder"), labels, description["head"], 0.0)
        if "ngram_buckets" in description:
            network.ngrams = NgramBag(description["ngram_buckets"], labels)
        return network
