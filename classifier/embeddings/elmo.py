"""ELMo (Peters et al., NAACL 2018): a jamo encoder under a forward and a backward LSTM language model."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from classifier.embeddings.folder import ELMO_SHAPE, ELMO_WEIGHTS, damaged, read_description
from classifier.embeddings.subwords import spelling_inputs
from classifier.networks.convolution import ConvolutionBlock
from kohate_core.layered import Inputs, Stream, as_tensors
from kohate_core.storage.atomic import write_json

LETTER_WIDTH, FILTER_WIDTHS, FILTERS = 16, (2, 3, 5, 7), 48


@dataclass(frozen=True)
class ElmoShape:
    alphabet: str
    width: int
    layers: int


class Elmo(nn.Module):
    def __init__(self, shape: ElmoShape) -> None:
        super().__init__()
        self.shape = shape
        self.letters = nn.Embedding(len(shape.alphabet) + 2, LETTER_WIDTH)
        self.convolution = ConvolutionBlock(LETTER_WIDTH, FILTER_WIDTHS, FILTERS)
        self.projection = nn.Sequential(
            nn.Linear(self.convolution.out_width, shape.width), nn.LayerNorm(shape.width)
        )
        self.rightwards, self.leftwards = (
            nn.ModuleList(nn.LSTM(shape.width, shape.width, batch_first=True) for _ in range(shape.layers))
            for _ in range(2)
        )

    def collate(self, sentences: Sequence[Sequence[str]]) -> Inputs:
        return as_tensors(spelling_inputs(self.shape.alphabet, sentences))

    def encode(self, spellings: Tensor) -> Tensor:
        """Words out of context."""
        return self.projection(self.convolution(Stream(self.letters(spellings), spellings > 0)))

    def forward(self, inputs: Inputs) -> Tensor:
        """`[layers + 1, rows, words, 2 * width]`: the rightward states, then the leftward ones."""
        rows = inputs["spelling_rows"]
        tokens = nn.functional.embedding(rows, self.encode(inputs["spellings"]))
        # Each text is reversed within its own length, so that neither direction reads padding first.
        positions, lengths = torch.arange(rows.shape[1], device=rows.device), (rows > 0).sum(1, keepdim=True)
        mirror = torch.where(positions < lengths, lengths - 1 - positions, positions)
        mirror = mirror.unsqueeze(-1).expand_as(tokens)
        right, left = tokens, tokens.gather(1, mirror)
        layers = [torch.cat([tokens, tokens], dim=-1)]
        for rightward, leftward in zip(self.rightwards, self.leftwards, strict=True):
            right, left = right + _recur(rightward, right), left + _recur(leftward, left)
            layers.append(torch.cat([right, left.gather(1, mirror)], dim=-1))
        return torch.stack(layers)

    def save(self, folder: Path) -> None:
        write_json(folder / ELMO_SHAPE, asdict(self.shape))
        save_file(
            {name: value.cpu().clone() for name, value in self.state_dict().items()}, folder / ELMO_WEIGHTS
        )

    @staticmethod
    def load(folder: Path) -> Elmo:
        read_description(folder)
        try:
            elmo = Elmo(ElmoShape(**json.loads((folder / ELMO_SHAPE).read_text(encoding="utf-8"))))
            elmo.load_state_dict(load_file(folder / ELMO_WEIGHTS))
        except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
            raise damaged(folder, error) from None
        return elmo


def _recur(lstm: nn.Module, states: Tensor) -> Tensor:
    # Under autocast the LSTM needs a bf16 kernel, which many processors lack.
    with torch.autocast(states.device.type, enabled=False):
        return lstm(states.to(next(lstm.parameters()).dtype))[0]
