"""Train the starter's masked LM from nothing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from augment.mlm.masking import MaskedBatch, MaskedLmObjective, Masker
from augment.mlm.model import MaskedLm, prepare_new_head
from augment.mlm.scratch import learn_tokenizer, new_masked_lm
from augment.mlm.settings import ScratchSettings
from augment.mlm.train import dev_figures
from kohate_core.batching import Part, Ragged, batches_by_length
from kohate_core.encoders.encoder import LayeredEncoder
from kohate_core.encoders.packing import Packing
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.fit.loop import fit
from kohate_core.fit.objective import Outcome
from kohate_core.fit.settings import FitSettings

COMMENTS = ("beep", "kodoli", "curse", "zizun", "kote", "beep_unlabeled", "kocasm")
# Each group's sources, and its share of the tokens. Comments are a sixth of the text, and what users have.
MIXTURE = {
    "comments": (COMMENTS, 0.45),
    "groups": (("kosbi",), 0.015),
    "everyday": (("chatbot", "3i4k"), 0.03),
    "reviews": (("nsmc",), 0.505),
}
# Too rare in the open sets to earn a token by their counts, yet a filter must be able to read them.
RARE_TOKENS = "🖕 🤮 🤢 💩 🐷 🐶 🐒 🤡 🤬 😡 🔪 👎 👍 😊 😂 🤣 😭 🙏 ❤ 凸 fuck shit bitch you"
DEV_ROWS = 1500
MOST_TOKENS = 94
SORTING_SPAN = 20_000
RANDOM_CANDIDATES = 0.05


@dataclass(frozen=True)
class Design:
    tokens: int = 100_200_000
    batch_tokens: int = 4096
    shape: ScratchSettings = ScratchSettings(vocabulary=8192, layers=3, width=128)  # noqa: RUF009
    mask_rate: float = 0.3
    learning_rate: float = 6e-3
    muon: bool = True
    full_softmax_share: float = 0.03
    """The last steps score the whole vocabulary. The others score a sample of it, in a fifth of the time."""


class PretrainingSettings(FitSettings):
    # Gradients are small with so many targets in a batch, and the usual value would damp them.
    epsilon: ClassVar[float] = 1e-8


class SampledBatch(NamedTuple):
    masked: MaskedBatch
    """Its targets are places in `candidates`."""
    candidates: Tensor
    log_chances: Tensor
    """How likely each candidate was to be drawn. Taking this from its logit undoes the sampling's bias."""


_read = torch.compile(LayeredEncoder.read_packed, dynamic=True)


class SampledSoftmax(MaskedLmObjective):
    """Scores the batch's own targets and a few random tokens (Jean et al., 2015)."""

    def forward(self, batch: Any, progress: float) -> Outcome:
        masked, candidates, log_chances = batch
        transform, decoder = self.model.head[:-1], self.model.head[-1]
        packing = Packing.of(masked.inputs["attention_mask"])
        kept = packing.pack(masked.chosen).nonzero()[:, 0]
        states = transform(_read(self.model.encoder, masked.inputs, packing, kept))
        weight, bias = decoder.weight.index_select(0, candidates), decoder.bias[candidates] - log_chances
        logits = functional.linear(states, weight, bias).float()
        return functional.cross_entropy(logits, masked.targets, reduction="sum") / masked.divisor, {}


def starter_tokenizer(sources: dict[str, list[str]], size: int) -> TextTokenizer:
    texts = [text for name in (*COMMENTS, "kosbi", "chatbot") for text in sources[name]]
    return learn_tokenizer(texts + sources["nsmc"][:40_000] + [RARE_TOKENS] * 150, size)


def encode_groups(
    sources: dict[str, list[str]], tokenizer: TextTokenizer
) -> tuple[dict[str, Ragged], Ragged]:
    """Each group's token ids, and those of the held-out news comments."""
    news = sources["beep_unlabeled"]
    training = sources | {"beep_unlabeled": news[:-DEV_ROWS]}
    groups = {
        group: tokenizer.encode([text for name in names for text in training[name]]).split_long(MOST_TOKENS)
        for group, (names, _) in MIXTURE.items()
    }
    return groups, tokenizer.encode(news[-DEV_ROWS:]).split_long(MOST_TOKENS)


def plan_batches(groups: dict[str, Ragged], design: Design) -> list[np.ndarray]:
    """Every step's rows: of like length, and with about as many tokens as any other step's."""
    random, first, drawn, times = np.random.default_rng(0), 0, [], []
    for group, ids in groups.items():
        count = int(np.ceil(design.tokens * MIXTURE[group][1] / ids.lengths.mean()))
        passes = [random.permutation(len(ids)) for _ in range(count // len(ids) + 1)]
        drawn.append(first + np.concatenate(passes)[:count])
        # Reviews come early and comments late, because the model keeps most of what it read last.
        times.append(np.linspace(0, 1, count) ** (0.65 if group == "comments" else 1.3))
        first += len(ids)
    lengths = np.concatenate([ids.lengths for ids in groups.values()])
    order = np.concatenate(drawn)[np.concatenate(times).argsort(kind="stable")]
    steps = []
    for span in np.array_split(order, max(1, len(order) // SORTING_SPAN)):
        span = span[lengths[span].argsort(kind="stable")]
        total = lengths[span].cumsum()
        cuts = np.linspace(0, total[-1], round(total[-1] / design.batch_tokens) + 1)[1:-1]
        batches = np.split(span, total.searchsorted(cuts))
        steps += [batches[number] for number in random.permutation(len(batches))]
    return steps


def pretrain(
    groups: dict[str, Ragged], dev: Ragged, tokenizer: TextTokenizer, design: Design, work: Path
) -> tuple[Any, dict[str, Any]]:
    """The trained masked LM and its figures. It goes on from the checkpoints in `work`."""
    torch.manual_seed(0)
    pretrained = new_masked_lm(tokenizer, design.shape)
    corpus = Ragged(
        np.concatenate([ids.values for ids in groups.values()]),
        np.concatenate([ids.lengths for ids in groups.values()]),
    )
    frequencies = sum(
        MIXTURE[group][1] * np.bincount(ids.values, minlength=tokenizer.size) / len(ids.values)
        for group, ids in groups.items()
    )
    prepare_new_head(pretrained, frequencies * len(corpus.values))
    ordinary, same_ids = (~tokenizer.special).nonzero()[0], torch.arange(tokenizer.size)
    masker = Masker(tokenizer, design.mask_rate, ordinary, same_ids)
    steps = plan_batches(groups, design)

    def batches(step: int, part: Part) -> SampledBatch:
        masked = masker(corpus, steps[step], [0, 0, step], part)
        share = RANDOM_CANDIDATES if step < (1 - design.full_softmax_share) * len(steps) else 1.0
        drawn = torch.from_numpy(np.random.default_rng([0, 2, step]).random(tokenizer.size) < share)
        drawn[masked.targets] = True
        chances = 1 - (1 - share) * np.exp(-len(masked.targets) * frequencies)
        places = drawn.cumsum(0) - 1
        log_chances = torch.from_numpy(np.log(chances)).float()[drawn]
        return SampledBatch(masked._replace(targets=places[masked.targets]), same_ids[drawn], log_chances)

    dev_masker = Masker(tokenizer, 0.15, ordinary, same_ids)
    dev_batches = [
        dev_masker(dev, rows, [0, 1, number], Part())
        for number, rows in enumerate(batches_by_length(dev.lengths + 2, 4096))
    ]
    objective = SampledSoftmax(MaskedLm(pretrained), design.muon)
    settings = PretrainingSettings(
        learning_rate=design.learning_rate,
        warmup=min(0.1, 200 / len(steps)),
        weight_decay=0.03,
        evaluations=max(1, len(steps) // 1000),
        patience=None,
    )
    state = fit(
        objective,
        batches,
        len(steps),
        settings,
        work=work,
        seed=0,
        label="starter's masked LM",
        validate=lambda: dev_figures(objective.model, dev_batches, settings),
    )
    tokens = int(sum(corpus.lengths[rows].sum() for rows in steps))
    return pretrained, {"tokens": tokens, "steps": len(steps), "history": state.history}
