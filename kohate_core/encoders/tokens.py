"""A checkpoint's tokenizer, as transformers loads it, and a check that it can read the user's text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers

from kohate_core.batching import sample_rows
from kohate_core.encoders.loading import load_part
from kohate_core.encoders.token_ids import ROLES, TokenIds
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc
from kohate_core.layered import Inputs, as_tensors

CHECKED_ROWS, CHECKED_CHARACTERS, FEWEST_CHARACTERS = 500, 300, 100


class TextTokenizer(TokenIds):
    def __init__(self, pretrained: Any) -> None:
        self.pretrained = pretrained
        roles = {role: getattr(pretrained, f"{role}_token_id") for role in ROLES}
        super().__init__(pretrained.backend_tokenizer, roles, pretrained.all_special_ids)

    @classmethod
    def load(cls, folder: Path) -> Self:
        from transformers import AutoTokenizer

        tokenizer = cls(load_part(AutoTokenizer, folder))
        if tokenizer.special.all():
            raise KohateError(f"{folder} has no tokenizer files, such as tokenizer.json or vocab.txt.")
        return tokenizer

    def skipping_unknown(self) -> Self:
        """For a classifier: a run of characters that WordPiece lacks reads as `~`, which says nothing.

        Otherwise the whole word would be unknown, and one emoji could hide an insult. And most unknown words
        in training are misspelt swearing, so a bare 🎉 would look like abuse.
        """
        from transformers import PreTrainedTokenizerFast

        pieces = self.backend.get_vocab()
        if not isinstance(self.backend.model, models.WordPiece) or "~" not in pieces:
            return self
        backend = Tokenizer.from_str(self.backend.to_str())
        known = "".join(f"\\x{{{ord(piece):x}}}" for piece in sorted(pieces) if len(piece) == 1)
        skip = normalizers.Replace(Regex(f"[^{known} ]+"), " ~ ")
        backend.normalizer = normalizers.Sequence(
            [backend.normalizer, skip] if backend.normalizer else [skip]
        )
        return type(self)(
            PreTrainedTokenizerFast(tokenizer_object=backend, **self.pretrained.special_tokens_map)
        )

    def frame(self, ids: np.ndarray, lengths: np.ndarray) -> Inputs:
        return as_tensors(self.framed(ids, lengths))

    def unknown_rate(self, texts: Sequence[str]) -> float:
        ids = self.encode(texts).values
        return float((ids == self.unknown).mean()) if len(ids) else 0.0


def check_tokenizer(folder: Path, texts: Sequence[str]) -> None:
    """Refuse the model in `folder` if its tokenizer reads most of `texts` as the unknown token.

    Only a sample of `texts` is read, so a whole corpus may be given.
    """
    tokenizer = TextTokenizer.load(folder)
    rows = sample_rows(len(texts), CHECKED_ROWS, 0).tolist()
    sample = [nfc(texts[row][:CHECKED_CHARACTERS]) for row in rows]
    ids, offsets = tokenizer.encode_with_offsets(sample)
    # Counted in characters, since one unknown token stands for a whole word.
    widths = offsets[:, 1] - offsets[:, 0]
    share = widths[ids.values == tokenizer.unknown].sum() / max(widths.sum(), 1)
    # A few odd comments, such as emoji alone, say nothing about the model.
    if share <= 0.5 or widths.sum() < FEWEST_CHARACTERS:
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
