"""Users' text as token ids, in which a typed `[MASK]` or `</s>` is ordinary text. It needs no torch."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer, models

from kohate_core.batching import Ragged, spans

CHUNK_ROWS = 8192
ROLES = ("pad", "unk", "cls", "sep", "mask")


def token_limit(config: Any) -> int:
    """The most tokens of text that fit between the two special tokens."""
    # RoBERTa numbers its positions from one past the pad id.
    first = config.pad_token_id + 1 if config.model_type in ("roberta", "xlm-roberta") else 0
    return config.max_position_embeddings - first - 2


class TokenIds:
    def __init__(self, backend: Tokenizer, roles: Mapping[str, int], special: Iterable[int]) -> None:
        """`roles` has the id of each of `ROLES`."""
        self.backend = backend
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        self.size = backend.get_vocab_size()
        self.pad, self.unknown, self.first, self.last, self.mask = (roles[role] for role in ROLES)
        self.special = np.zeros(self.size, dtype=bool)
        self.special[list(special)] = True

    @staticmethod
    def saved_in(folder: Path) -> TokenIds:
        """A tokenizer that kohate saved, read without importing transformers, which takes seconds."""
        text = (folder / "tokenizer.json").read_text(encoding="utf-8")
        backend = Tokenizer.from_str(text)
        if isinstance(backend.model, models.Unigram):
            # The library's JSON reader gets some scores' last bit wrong, which decides ties such as ㅋㅋ+ㅋ
            # against ㅋ+ㅋㅋ. The model was trained on the exact scores.
            saved = json.loads(text)["model"]
            backend.model = models.Unigram(
                list(map(tuple, saved["vocab"])), saved["unk_id"], saved["byte_fallback"]
            )
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        roles: dict[str, Any] = {role: backend.token_to_id(config[f"{role}_token"]) for role in ROLES}
        return TokenIds(backend, roles, roles.values())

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

    def framed(self, ids: np.ndarray, lengths: np.ndarray) -> dict[str, np.ndarray]:
        """Padded rows of text tokens as a model's inputs, between the two special tokens."""
        framed = np.pad(ids, ((0, 0), (1, 1)), constant_values=self.pad)
        framed[:, 0] = self.first
        framed[np.arange(len(ids)), lengths + 1] = self.last
        return {"input_ids": framed, "attention_mask": np.arange(framed.shape[1]) < lengths[:, None] + 2}

    def inputs(self, texts: Sequence[str], limit: int) -> dict[str, np.ndarray]:
        """A model's inputs for the first `limit` tokens of each text."""
        ids = self.encode(texts)
        return self.framed(
            ids.padded(np.arange(len(ids)), self.pad)[:, :limit], np.minimum(ids.lengths, limit)
        )
