"""The masked LM's candidates for the masked sites of a batch of texts."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from augment.mlm.model import MaskedLm
from augment.pieces import Pieces, Script
from augment.settings import AugmentSettings
from augment.sites import Sites
from kohate_core.batching import Ragged, batches_by_length
from kohate_core.encoders.hub import locate
from kohate_core.encoders.inference import for_inference
from kohate_core.encoders.loading import load_masked_lm
from kohate_core.encoders.token_ids import token_limit
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.errors import KohateError
from kohate_core.runtime.gpu_faults import explaining_gpu_faults
from kohate_core.runtime.hardware import autocast, device, sized_for_device, to_device

WINDOW_TOKENS = 126
KOREAN_SCRIPTS = (Script.HANGUL, Script.JAMO, Script.SYMBOL)


class Filler:
    def __init__(self, name: str | Path, settings: AugmentSettings) -> None:
        folder = locate(name)
        pretrained, has_head = load_masked_lm(folder)
        if not has_head:
            raise KohateError(
                f"{name} has no trained masked-LM head (an ELECTRA discriminator has none), so its fills "
                f"would be noise. Train one first: kohate mlm CORPUS --model {name} --out DIR"
            )
        self.settings = settings
        self.tokenizer = TextTokenizer.load(folder)
        self.window = min(WINDOW_TOKENS, token_limit(pretrained.config))
        self.decoder = pretrained.get_output_embeddings()
        self.pieces = Pieces.of(self.tokenizer, self.decoder.out_features)
        self.model = MaskedLm(pretrained)
        self.precision = for_inference(self.model, self.model.encoder, self.tokenizer, settings.precision)
        # The head's last layer, which scores the vocabulary, is taken out. `_top` applies it, to all tokens
        # or to a shortlist.
        for module in list(self.model.head.modules()):
            for child_name, child in list(module.named_children()):
                if child is self.decoder:
                    setattr(module, child_name, nn.Identity())
        korean = np.isin(self.pieces.script, KOREAN_SCRIPTS) | ~self.pieces.is_text
        # Where the script filter would refuse most of a multilingual vocabulary, that part is not scored.
        self.shortlist: tuple[Tensor, Tensor, Tensor] | None = None
        if "script" in settings.filters and korean.mean() < 0.25:
            ids = torch.from_numpy(korean.nonzero()[0]).to(device())
            self.shortlist = ids, self.decoder.weight[ids], self.decoder.bias[ids]

    def _masked(self, sites: Sites, chosen: np.ndarray) -> tuple[Ragged, Ragged]:
        """Windows of token ids with the masks in place, and of the number of each mask (-1 elsewhere)."""
        ids, first, rows = sites.tokens.values, sites.first_token[chosen], sites.row[chosen]
        numbers = np.full(len(ids), -1)
        if self.settings.operation == "insert":
            ids, numbers = np.insert(ids, first, 0), np.insert(numbers, first, np.arange(len(chosen)))
            change = np.ones(len(chosen))
        else:
            numbers[first] = np.arange(len(chosen))
            change = first - sites.last_token[chosen]
            swallowed = [
                np.arange(a + 1, a + 1 - b)
                for a, b in zip(first[change < 0], change[change < 0], strict=True)
            ]
            gone = np.concatenate([np.empty(0, dtype=int), *swallowed])
            ids, numbers = np.delete(ids, gone), np.delete(numbers, gone)
        lengths = sites.tokens.lengths + np.bincount(rows, change, len(sites.texts)).astype(int)
        ids = np.where(numbers >= 0, self.tokenizer.mask, ids)
        return Ragged(ids, lengths).split_long(self.window), Ragged(numbers, lengths).split_long(self.window)

    @explaining_gpu_faults("Lower augment.batch_tokens.")
    @torch.inference_mode()
    def candidates(
        self, sites: Sites, chosen: np.ndarray, script: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Token ids and probabilities, `[chosen sites, candidates]`, best first."""
        ids, numbers = self._masked(sites, chosen)
        windows = (np.maximum.reduceat(numbers.values, numbers.starts) >= 0).nonzero()[0]
        count = min(
            self.settings.candidates, len(self.shortlist[0]) if self.shortlist else len(self.pieces.texts)
        )
        top_ids, top = (
            np.empty((len(chosen), count), dtype=int),
            np.empty((len(chosen), count), dtype=np.float32),
        )
        for batch in batches_by_length(
            ids.lengths[windows] + 2, sized_for_device(self.settings.batch_tokens)
        ):
            rows = windows[batch]
            inputs = self.tokenizer.frame(ids.padded(rows, self.tokenizer.pad), ids.lengths[rows])
            placed = np.pad(numbers.padded(rows, -1), ((0, 0), (1, 1)), constant_values=-1)
            with autocast(self.precision):
                states = self.model(to_device(inputs, device()), torch.from_numpy(placed >= 0).to(device()))
            masks = placed[placed >= 0]
            short = np.isin(script[masks], KOREAN_SCRIPTS) & (self.shortlist is not None)
            for group, shortlist in ((short, self.shortlist), (~short, None)):
                if group.any():
                    top_ids[masks[group]], top[masks[group]] = self._top(states[group], shortlist, count)
        return top_ids, top

    def _top(
        self, states: Tensor, shortlist: tuple[Tensor, Tensor, Tensor] | None, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        ids, weight, bias = shortlist or (None, self.decoder.weight, self.decoder.bias)
        logits = functional.linear(states.to(weight.dtype), weight, bias)
        probabilities, best = logits.softmax(-1, dtype=torch.float32).topk(count)
        return (best if ids is None else ids[best]).cpu().numpy(), probabilities.cpu().numpy()
