"""A PLM with a first-token head as a plain `AutoModelForSequenceClassification` checkpoint."""

import copy
from pathlib import Path

import numpy as np
import torch

from classifier.model import Classifier
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts
from kohate_core.encoders.bert import BertEncoder
from kohate_core.encoders.loading import load_part, quiet_transformers
from kohate_core.errors import KohateError
from kohate_core.runtime.hardware import device

# The library's heads put an activation between two layers, and ours is linear. For tanh and GELU alike,
# f(x) - f(-x) is linear near 0, so each logit passes through a pair of units at this scale.
SMALL = 1e-3


@torch.no_grad()
def write_checkpoint(model: Classifier, network: object, folder: Path) -> None:
    from transformers import AutoModelForSequenceClassification

    count = len(model.space.names)
    if not isinstance(network, Plm) or network.head != "first" or 2 * count > network.width:
        raise KohateError(
            "transformers has a class only for a PLM with a first-token head. Train with "
            "--set plm.head=first, or export this model as ONNX."
        )
    if not isinstance(network.encoder, BertEncoder):
        raise KohateError("This format is for BERT, ELECTRA and RoBERTa. Export this model as ONNX.")
    config = copy.deepcopy(network.encoder.config)
    config.id2label = dict(enumerate(model.space.names))
    config.label2id = {name: number for number, name in enumerate(model.space.names)}
    config.problem_type = f"{'multi' if model.space.multi_label else 'single'}_label_classification"
    plain = AutoModelForSequenceClassification.from_config(config)
    plain.base_model.load_state_dict(network.encoder.model.state_dict(), strict=False)
    if config.model_type == "bert":
        inner, outer = plain.bert.pooler.dense, plain.classifier
    else:
        inner, outer = plain.classifier.dense, plain.classifier.out_proj

    # Any outputs after the labels' are left out, since the library would take them for labels.
    weight = (network.output.weight[:count] / network.scale).cpu()
    bias = network.output.bias[:count].cpu() - weight @ network.centre.cpu()
    slope = 1 if config.model_type == "electra" else 2
    for tensor in (*inner.parameters(), *outer.parameters()):
        tensor.zero_()
    inner.weight[: 2 * count] = SMALL * torch.cat([weight, -weight])
    inner.bias[: 2 * count] = SMALL * torch.cat([bias, -bias])
    pairs = torch.cat([torch.eye(count), -torch.eye(count)], 1)
    outer.weight[:, : 2 * count] = pairs / (SMALL * slope * model.policy.temperature)
    with quiet_transformers():
        plain.save_pretrained(folder)
        network.tokenizer.pretrained.save_pretrained(folder)


def checkpoint_logits(network: Plm, folder: Path, texts: list[str]) -> np.ndarray:
    """Calibrated logits from the library's own forward pass over the saved checkpoint."""
    from transformers import AutoModelForSequenceClassification

    plain = load_part(AutoModelForSequenceClassification, folder).to(device()).eval()
    return over_texts(network, lambda inputs: plain(**inputs).logits, texts, "fp32")
