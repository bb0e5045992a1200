"""The starter's filter: a teacher on the open labels, distilled into one network over far more text."""

import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, logit
from tokenizers import Regex, Tokenizer, normalizers
from torch import nn
from transformers import PreTrainedTokenizerFast

from augment.settings import AugmentSettings
from augment.views import ViewMaker
from classifier.hardening import disguised
from classifier.linear.bag import GAIN, NgramBag
from classifier.linear.hashed import BUCKETS, inverse_frequencies, ngram_matrix
from classifier.linear.regression import Regression
from classifier.networks.plm.network import Plm
from classifier.networks.scoring import over_texts
from kohate.data.open_sets import Row
from kohate_core.batching import spans
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.fit.settings import FitSettings
from scripts.starter.fitting import fit_encoder, fit_ngrams, new_network
from scripts.starter.lessons import LONGEST, OUTPUTS, Lessons, contrast_rows, normalise
from scripts.starter.pretrain import COMMENTS

NGRAM_SHARE = 0.5
# The teacher's `bad` is this weighted mean of its outputs, and is even odds where that mean is `THRESHOLD`.
# Both were chosen on the training pools of the three tasks that the starter is measured on.
VOTES = {
    "bad": 1,
    "beep_hate": 0.3,
    "beep_bias": 0.2,
    "kote_hatred": 0.4,
    "curse_swearing": 0.5,
    "kodoli_swearing": 0.2,
}
THRESHOLD = -0.42
# Everyday lines are harmless, even those that complain. They are trained to at most these log odds.
EVERYDAY_LOGIT = -2.0
# A harmless contrast sentence's side outputs are held to this quantile of harmless comments'.
USUAL_QUANTILE = 0.6
MOST_JOINED = 4


@dataclass(frozen=True)
class Budget:
    teacher_epochs: float = 2.0
    student_epochs: float = 1.5
    reviews: int = 30_000
    everyday: int = 15_000
    views: int = 25_000
    disguises: int = 10_000
    posts: int = 25_000
    contrast_rounds: int = 2


def _settings(epochs: float, rate: float) -> FitSettings:
    return FitSettings(
        batch_size=128, epochs=epochs, learning_rate=rate, warmup=0.05, evaluations=4, save_seconds=60
    )


@dataclass(frozen=True)
class Ensemble:
    """An encoder and an n-gram regression. Fitted apart, they make different mistakes."""

    network: Plm
    idf: np.ndarray
    regression: Regression

    def ngram_logits(self, texts: list[str]) -> np.ndarray:
        chunks = spans(len(texts), 20_000)
        return np.concatenate([self.regression.logits(ngram_matrix(texts[a:b], self.idf)) for a, b in chunks])

    def logits(self, texts: list[str]) -> np.ndarray:
        return over_texts(self.network, self.network, texts, "auto") + self.ngram_logits(texts)


def train_teacher(masked_lm: Path, lessons: Lessons, budget: Budget, work: Path) -> Ensemble:
    network, idf = new_network(masked_lm), inverse_frequencies(lessons.texts)
    offsets = np.zeros_like(lessons.targets)
    fit_encoder(network, lessons, offsets, _settings(budget.teacher_epochs, 1.5e-3), work / "teacher")
    weight, bias = fit_ngrams(ngram_matrix(lessons.texts, idf), lessons.targets).times(NGRAM_SHARE)
    voting = np.eye(len(OUTPUTS), dtype=np.float32)
    voting[0] = [VOTES.get(name, 0) / sum(VOTES.values()) for name in OUTPUTS]
    with torch.no_grad():
        for part in network.output.parameters():
            part.copy_(torch.from_numpy(voting) @ part * (1 - NGRAM_SHARE))
    bias = voting @ bias
    bias[0] -= THRESHOLD
    return Ensemble(network, idf, Regression(weight @ voting.T, bias))


def student_lessons(
    teacher: Ensemble, sources: dict[str, list[Row]], masked_lm: Path, budget: Budget
) -> Lessons:
    """Open text, its views, its disguises and posts joined from it, all labelled by the teacher."""
    chance = random.Random(0)
    comments = [row for name in (*COMMENTS, "kosbi") for row in sources[name]]
    maker = ViewMaker(masked_lm, AugmentSettings(views=1, rate=0.25, attempts=1, temperature=1.0), 0)
    viewed = [row.text[:LONGEST] for row in chance.sample(comments, budget.views)]
    views = [row[0].text for a, b in spans(len(viewed), 1024) for row in maker.make(viewed[a:b])[0]]
    real = Lessons.of(
        [
            *comments,
            *(Row(text, {}) for text in views),
            *chance.sample(sources["nsmc"], budget.reviews),
        ]
    )
    lines = Lessons.of(chance.sample(sources["chatbot"] + sources["3i4k"], budget.everyday))
    real += lines
    rounds = range(1, budget.contrast_rounds + 1)
    contrast = Lessons.of(row for seed in rounds for row in contrast_rows(sources, seed))
    texts = real.texts + contrast.texts
    logits = teacher.logits(texts)
    logits[len(real.texts) :, 0] = logit(contrast.targets[:, 0])
    # A site's labels may lean on any side output, so none may take a group's name or a look-alike for abuse.
    usual = np.quantile(logits[: len(real.texts)][logits[: len(real.texts), 0] < 0], USUAL_QUANTILE, axis=0)
    innocent = len(real.texts) + np.flatnonzero(contrast.targets[:, 0] < 0.5)
    logits[innocent, 1:] = logits[innocent, 1:].clip(max=usual[1:])
    everyday = slice(len(real.texts) - len(lines.texts), len(real.texts))
    logits[everyday, 0] = logits[everyday, 0].clip(max=EVERYDAY_LOGIT)

    # A disguise leaves the meaning as it was, and a post is as abusive as its worst comment.
    hidden = chance.choices(range(len(texts)), 0.3 + expit(logits[:, 0]), k=budget.disguises)
    short = [row for row, text in enumerate(texts) if len(text) <= LONGEST // MOST_JOINED]
    harmless = [row for row in short if logits[row, 0] < 0]
    posts = []
    for _ in range(budget.posts):
        parts = [chance.choice(short), *chance.choices(harmless, k=chance.choice([1, 1, 1, 2, 2, 3]))]
        posts.append(chance.sample(parts, len(parts)))
    return Lessons(
        [
            *texts,
            *(normalise(disguised(texts[row], chance)) for row in hidden),
            *(" ".join(texts[row] for row in post) for post in posts),
        ],
        expit(np.vstack([logits, logits[hidden], [logits[post].max(0) for post in posts]])),
    )


def train_student(teacher: Ensemble, lessons: Lessons, budget: Budget, work: Path) -> Ensemble:
    """The teacher's own encoder goes on training, beside its n-gram path, which stays as it is."""
    settings = _settings(budget.student_epochs, 1e-3)
    fit_encoder(teacher.network, lessons, teacher.ngram_logits(lessons.texts), settings, work / "student")
    return teacher


def without_unknown_words(tokenizer: TextTokenizer) -> TextTokenizer:
    """Reads a run of characters that it lacks as `~`, which says nothing. The n-gram path still sees them.

    WordPiece would make the whole word unknown, so that one emoji could hide an insult. And most unknown
    words in training are abusive emoji and misspelt swearing, so a bare 🎉 would look like abuse.
    """
    backend = Tokenizer.from_str(tokenizer.backend.to_str())
    known = "".join(f"\\x{{{ord(piece):x}}}" for piece in sorted(backend.get_vocab()) if len(piece) == 1)
    backend.normalizer = normalizers.Sequence(
        [backend.normalizer, normalizers.Replace(Regex(f"[^{known} ]+"), " ~ ")]
    )
    return TextTokenizer(
        PreTrainedTokenizerFast(tokenizer_object=backend, **tokenizer.pretrained.special_tokens_map)
    )


@torch.no_grad()
def as_classifier(model: Ensemble) -> Plm:
    """One network with the outputs bad, clean and the side outputs."""
    split = np.vstack([np.eye(len(OUTPUTS))[[0, 0]] * [[0.5], [-0.5]], np.eye(len(OUTPUTS))[1:]])
    split = split.astype(np.float32)
    network, old = model.network, model.network.output
    bias = old.bias.numpy() + model.regression.bias
    network.output = nn.Linear(old.in_features, len(split))
    network.output.weight.copy_(torch.from_numpy(split) @ old.weight)
    network.output.bias.copy_(torch.from_numpy(split @ bias))
    network.ngrams = NgramBag(BUCKETS, len(split))
    network.ngrams.idf.copy_(torch.from_numpy(model.idf))
    network.ngrams.weight.copy_(torch.from_numpy(model.regression.weight @ split.T / GAIN))
    network.tokenizer = without_unknown_words(network.tokenizer)
    return network.half()
