"""A small masked LM and its tokenizer, made from the user's text with no download."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from augment.mlm.settings import ScratchSettings
from kohate_core.encoders.tokens import TextTokenizer

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
TOKENIZER_ROWS = 200_000
HEAD_WIDTH = 32
# Every second layer sees only this many tokens around each one, which teaches spelling and endings sooner.
LOCAL_WINDOW = 8


def learn_tokenizer(texts: Sequence[str], size: int) -> TextTokenizer:
    from transformers import BertTokenizer

    sample = texts[:: max(1, len(texts) // TOKENIZER_ROWS)]
    learner = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    learner.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    learner.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    counts = Counter("".join(sample))
    alphabet = sorted(letter for letter, _ in counts.most_common(size // 4) if not letter.isspace())
    # The trainer numbers continuation pieces in hash order and breaks ties by number. Naming them
    # beforehand makes the vocabulary the same on every run and every rank.
    trainer = trainers.WordPieceTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=[*SPECIAL_TOKENS, *(f"##{letter}" for letter in alphabet)],
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    learner.train_from_iterator(sample, trainer)
    return TextTokenizer(BertTokenizer(vocab=learner.get_vocab(), do_lower_case=False, model_max_length=512))


def new_masked_lm(tokenizer: TextTokenizer, settings: ScratchSettings) -> Any:
    from transformers import ModernBertConfig, ModernBertForMaskedLM

    kinds = ["sliding_attention", "full_attention"]
    config = ModernBertConfig(
        vocab_size=tokenizer.size,
        hidden_size=settings.width,
        intermediate_size=3 * settings.width // 2,
        num_hidden_layers=settings.layers,
        num_attention_heads=settings.width // HEAD_WIDTH,
        layer_types=[kinds[layer % 2] for layer in range(settings.layers)],
        local_attention=LOCAL_WINDOW,
        # Rotary position embeddings turn slowly enough for long documents. Comments are short, so they can
        # turn faster.
        rope_parameters={kind: {"rope_type": "default", "rope_theta": 1000.0} for kind in kinds},
        max_position_embeddings=512,
        pad_token_id=tokenizer.pad,
        bos_token_id=tokenizer.first,
        cls_token_id=tokenizer.first,
        eos_token_id=tokenizer.last,
        sep_token_id=tokenizer.last,
    )
    return ModernBertForMaskedLM(config)
