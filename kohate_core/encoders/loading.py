"""Loading transformers checkpoints, quietly and without running code from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError

from kohate_core.encoders.bert import BertEncoder, RobertaEncoder
from kohate_core.encoders.encoder import DebertaEncoder, DistilBertEncoder, Encoder
from kohate_core.encoders.modernbert import ModernBertEncoder
from kohate_core.errors import KohateError

TRIAL_LENGTHS = (10, 4, 5)
LARGEST_RELATIVE_ERROR = 1e-3


class Family(NamedTuple):
    encoder: type[Encoder]
    head: tuple[str, ...]
    """The modules that a masked LM applies in turn to the encoder's output."""


FAMILIES = {
    "electra": Family(BertEncoder, ("generator_predictions", "generator_lm_head")),
    "bert": Family(BertEncoder, ("cls",)),
    "roberta": Family(RobertaEncoder, ("lm_head",)),
    "xlm-roberta": Family(RobertaEncoder, ("lm_head",)),
    "modernbert": Family(ModernBertEncoder, ("head", "decoder")),
    "distilbert": Family(
        DistilBertEncoder, ("vocab_transform", "activation", "vocab_layer_norm", "vocab_projector")
    ),
    "deberta": Family(DebertaEncoder, ("cls",)),
    "deberta-v2": Family(DebertaEncoder, ("cls",)),
}


def is_small(config: Any) -> bool:
    """Whether a model is of the starter's kind. Such a one takes far higher learning rates than BERT."""
    return bool(config.model_type == "modernbert" and config.hidden_size < 256)


def encoder_of(model: Any) -> Encoder:
    """`model` is a transformers encoder with no head."""
    return FAMILIES[model.config.model_type].encoder(model)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its reports of new and unused weights are expected here, and are checked by the caller."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def load_part(auto_class: Any, folder: Path, **options: Any) -> Any:
    try:
        with quiet_transformers():
            return auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise KohateError(f"Cannot load the model in {folder}: {str(error).splitlines()[0]}") from None


def load_config(folder: Path) -> Any:
    from transformers import AutoConfig

    config = load_part(AutoConfig, folder)
    if config.model_type not in FAMILIES:
        raise KohateError(
            f"The model in {folder} is of type '{config.model_type}'. kohate runs: {', '.join(FAMILIES)}."
        )
    # DeBERTa's two heads differ in their names and arguments, and the older one works like BERT's.
    if config.model_type.startswith("deberta"):
        config.legacy = True
    return config


def load_masked_lm(folder: Path, **changes: Any) -> tuple[Any, bool]:
    """The checkpoint as a masked LM, and whether its prediction head came with it."""
    from transformers import AutoModelForMaskedLM

    config = load_config(folder)
    config.update(changes)
    model, report = load_part(
        AutoModelForMaskedLM, folder, config=config, dtype=torch.float32, output_loading_info=True
    )
    missing = set(report["missing_keys"])
    if lacking := sorted(key for key in missing if key.startswith(f"{model.base_model_prefix}.")):
        raise KohateError(f"The checkpoint in {folder} lacks encoder weights, such as {lacking[0]}.")
    if not _runs_as_the_library_does(model.eval().base_model):
        raise KohateError(
            f"kohate would not compute what transformers does for the model in {folder}: its config.json "
            f"asks for a variant of '{config.model_type}' that kohate lacks. Name another with --model."
        )
    return model, not any("dense" in key or "transform" in key for key in missing)


@torch.no_grad()
def _runs_as_the_library_does(model: Any) -> bool:
    """kohate runs the layers itself, so an option that it does not know would otherwise go unnoticed."""
    mask = torch.arange(max(TRIAL_LENGTHS)) < torch.tensor(TRIAL_LENGTHS)[:, None]
    size, own = model.config.vocab_size, torch.Generator().manual_seed(0)
    ids = torch.randint(size // 2, size, mask.shape, generator=own)
    # RoBERTa gives no position to a token with the pad id, which some configs also give to the first token.
    if (first := getattr(model.config, "bos_token_id", None)) is not None and first < size:
        ids[:, 0] = first
    inputs, encoder = {"input_ids": ids, "attention_mask": mask}, encoder_of(model).eval()
    with torch.autocast("cpu", enabled=False), quiet_transformers():
        expected = model(input_ids=ids, attention_mask=mask.long())[0][mask]
        found = encoder.run_to(inputs, encoder.depth).states[mask]
    return bool((found - expected).norm() <= LARGEST_RELATIVE_ERROR * expected.norm())


def load_encoder(folder: Path, dropout: float) -> Any:
    """The checkpoint with no head and no pooler."""
    rates = FAMILIES[load_config(folder).model_type].encoder.dropout_settings
    model, _ = load_masked_lm(folder, **dict.fromkeys(rates, dropout))
    return model.base_model
