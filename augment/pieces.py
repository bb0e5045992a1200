"""What each token of a vocabulary would be as text, for WordPiece, SentencePiece and byte-level BPE."""

import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import regex
from tokenizers import decoders, models

from augment.endings import ending_kind
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.hangul import nfc


class Script(IntEnum):
    HANGUL = 1
    JAMO = 2
    LATIN = 3
    DIGIT = 4
    SYMBOL = 5
    OTHER = 6


_SCRIPTS = regex.compile(r"([가-힣]+)|([ㄱ-ㅣ]+)|([A-Za-z]+)|(\d+)|([\p{P}\p{S}]+)")
_NOT_TEXT = regex.compile(r"^$|[\s\p{C}\p{M}\u1100-\u11ff\ufffd#▁]|^\[.+\]$|^<.+>$")
# Tokenizers that apply NFKC store ㅋ as a conjoining jamo, which would fuse with its neighbours.
_TYPED_JAMO = {ord(unicodedata.normalize("NFKC", chr(code))): code for code in range(0x3131, 0x3164)}


def script_of(text: str) -> int:
    match = _SCRIPTS.fullmatch(text)
    return (match and match.lastindex) or Script.OTHER


@dataclass(frozen=True)
class Pieces:
    """One entry for each token id."""

    texts: list[str]
    starts_word: np.ndarray
    script: np.ndarray
    ending: np.ndarray
    is_text: np.ndarray
    """False for special tokens, markers, and fragments of a character."""
    spelling: np.ndarray
    """Equal for tokens that read the same, such as `가` and `##가`."""

    @classmethod
    def of(cls, tokenizer: TextTokenizer, size: int) -> Self:
        backend = tokenizer.backend
        tokens = [backend.id_to_token(number) or "" for number in range(size)]
        if isinstance(backend.model, models.WordPiece):
            prefix = backend.model.continuing_subword_prefix
            marked = [token[len(prefix) :] if token.startswith(prefix) else f" {token}" for token in tokens]
        elif isinstance(backend.decoder, decoders.ByteLevel):
            marked = [backend.decoder.decode([token]) for token in tokens]
        else:
            marked = [token.replace("▁", " ") for token in tokens]
        texts = [nfc(token.removeprefix(" ")).translate(_TYPED_JAMO) for token in marked]
        is_text = np.array([not _NOT_TEXT.search(text) for text in texts])
        is_text[tokenizer.special.nonzero()[0]] = False
        numbers: dict[str, int] = {}
        return cls(
            texts,
            np.array([token.startswith(" ") for token in marked]),
            np.array([script_of(text) for text in texts], dtype=np.int8),
            np.array(
                [ending_kind(text) if "가" <= text[-1:] <= "힣" else 0 for text in texts], dtype=np.int8
            ),
            is_text,
            np.array([numbers.setdefault(text.casefold(), len(numbers)) for text in texts]),
        )
