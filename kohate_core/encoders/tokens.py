"""Tokenising users' text, in which a typed `[MASK]` or `</s>` is ordinary text."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from kohate_core.batching import Ragged, sample_rows, spans
from kohate_core.encoders.loading import load_part
from kohate_core.errors import KohateError
from kohate_core.layered import Inputs

CHUNK_ROWS = 8192
CHECKED_ROWS, CHECKED_CHARACTERS = 500, 300


class TextTokenizer:
    def __init__(self, pretrained: Any) -> None:
        self.pretrained = pretrained
        self.backend = pretrained.backend_tokenizer
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True
        self.size = len(pretrained)
        self.pad, self.unknown = pretrained.pad_token_id, pretrained.unk_token_id
        self.first, self.last = pretrained.cls_token_id, pretrained.sep_token_id
        self.mask = pretrained.mask_token_id
        self.special = np.zeros(self.size, dtype=bool)
        self.special[pretrained.all_special_ids] = True

    @classmethod
    def load(cls, folder: Path) -> Self:
        from transformers import AutoTokenizer

        tokenizer = cls(load_part(AutoTokenizer, folder))
        if tokenizer.special.all():
            raise KohateError(f"{folder} has no tokenizer files, such as tokenizer.json or vocab.txt.")
        return tokenizer

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _ids(self, encodings: Sequence[Any]) -> Ragged:
        rows = [encoding.ids for encoding in encodings]
        ids = np.fromiter(chain.from_iterable(rows), dtype=np.int32)
        # SentencePiece keeps its special tokens among its ordinary pieces, and may still match them.
        ids[self.special[ids]] = self.unknown
        return Ragged(ids, np.fromiter(map(len, rows), dtype=np.int64))

    def encode(self, texts: Sequence[str]) -> Ragged:
        """Token ids, without special tokens and never truncated."""
        return self._ids(self.backend.encode_batch_fast(list(texts), add_special_tokens=False))

    def encode_rows(self, texts: Sequence[str], rows: np.ndarray) -> Ragged:
        """`encode` of the given rows, which are in order, holding little of a large corpus at a time."""
        chunks = [self.encode([])]
        for start, stop in spans(len(texts), CHUNK_ROWS):
            if len(wanted := rows[rows.searchsorted(start) : rows.searchsorted(stop)] - start):
                chunk = texts[start:stop]
                chunks.append(self.encode([chunk[row] for row in wanted.tolist()]))
        return Ragged(np.concatenate([c.values for c in chunks]), np.concatenate([c.lengths for c in chunks]))

    def encode_with_offsets(self, texts: list[str]) -> tuple[Ragged, np.ndarray]:
        """Token ids, and each token's `(start, end)` in code points of its text."""
        encodings = self.backend.encode_batch(texts, add_special_tokens=False)
        offsets = chain.from_iterable(chain.from_iterable(encoding.offsets for encoding in encodings))
        return self._ids(encodings), np.fromiter(offsets, dtype=np.int64).reshape(-1, 2)

    def frame(self, ids: np.ndarray, lengths: np.ndarray) -> Inputs:
        """Padded rows of text tokens as a model's inputs, between the two special tokens."""
        framed = np.pad(ids, ((0, 0), (1, 1)), constant_values=self.pad)
        framed[:, 0] = self.first
        framed[np.arange(len(ids)), lengths + 1] = self.last
        mask = np.arange(framed.shape[1]) < lengths[:, None] + 2
        return {"input_ids": torch.from_numpy(framed), "attention_mask": torch.from_numpy(mask)}

    def unknown_rate(self, texts: Sequence[str]) -> float:
        ids = self.encode(texts).values
        return float((ids == self.unknown).mean()) if len(ids) else 0.0


def check_tokenizer(folder: Path, texts: Sequence[str]) -> None:
    """Refuse the model in `folder` if its tokenizer reads most of `texts` as the unknown token.

    Only a sample of `texts` is read, so a whole corpus may be given.
    """
    tokenizer = TextTokenizer.load(folder)
    sample = [texts[row][:CHECKED_CHARACTERS] for row in sample_rows(len(texts), CHECKED_ROWS, 0).tolist()]
    ids, offsets = tokenizer.encode_with_offsets(sample)
    # Counted in characters, since one unknown token stands for a whole word.
    widths = offsets[:, 1] - offsets[:, 0]
    share = widths[ids.values == tokenizer.unknown].sum() / max(widths.sum(), 1)
    if share <= 0.5:
        return
    normalizer = tokenizer.backend.normalizer
    if normalizer and "가" in tokenizer.backend.get_vocab() and "가" not in normalizer.normalize_str("가"):
        cause = (
            "It splits Hangul into jamo, though its vocabulary has syllables. That happens when a cased "
            'model lacks its tokenizer_config.json: restore it, or write {"do_lower_case": false} in it.'
        )
    else:
        cause = "It was probably made for another language. Name another model with --model."
    raise KohateError(f"The tokenizer in {folder} reads {share:.0%} of your text as unknown. {cause}")
