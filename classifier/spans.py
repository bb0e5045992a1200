"""Which words made a model flag a comment.

Two tests weigh a word. Leaving it out shows what it adds in context, but sees nothing where a second insult
keeps the score up. Scoring it alone, and with a neighbour, finds each insult but knows no context. Words are
then marked, strongest first, until what is left would pass.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from classifier.decisions.abuse import abuse_score, is_abusive
from classifier.text.places import word_places
from kohate_core.batching import spans

if TYPE_CHECKING:
    from classifier.model import Classifier

PASSAGE_WORDS = 20
PASSAGE_OVERLAP = 3
# Finding the words to blame takes time that grows with the square of their number. Flagged passages after
# this many are marked whole.
MOST_PASSAGES = 16
# A word with these log odds by itself, which are 90%, is always marked, however harmless its neighbours.
PLAIN_INSULT = 2.2


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    """Code points of the source text, so that `text[start:end]` is the span."""
    score: float
    """From 0 to 1. The higher, the more surely this span is a cause of the flag."""


class _Passage(NamedTuple):
    row: int
    text: str
    words: list[tuple[int, int]]

    def between(self, first: int, last: int) -> str:
        return self.text[self.words[first][0] : self.words[last][1]]

    def without(self, left_out: Sequence[int]) -> str:
        pieces, position = [], self.words[0][0]
        for start, end in (self.words[index] for index in sorted(left_out)):
            pieces.append(self.text[position:start])
            position = end
        # The last word's particle and punctuation are part of what the model read.
        ending = re.split(r"[\s<]", self.text[self.words[-1][1] : self.words[-1][1] + 8])[0]
        return "".join(pieces) + self.text[position : self.words[-1][1]] + ending


class _Verdicts(NamedTuple):
    odds: np.ndarray
    """The log-odds of abuse, because a confident model's probabilities barely move."""
    flagged: np.ndarray


def abusive_spans(model: Classifier, texts: Sequence[str]) -> list[list[Span]]:
    """For each text, the spans that made `model` flag it, strongest first. They never overlap.

    A text that is not flagged has none, and so has every text of a model with no harmless label.
    """
    if model.space.clean is None or not len(texts):
        return [[] for _ in texts]
    rows = np.flatnonzero(flagged_rows(model, model.probabilities(texts))).tolist()
    found = dict(zip(rows, spans_of_flagged(model, [texts[row] for row in rows]), strict=True))
    return [found.get(row, []) for row in range(len(texts))]


def flagged_rows(model: Classifier, probabilities: np.ndarray) -> np.ndarray:
    """Which rows get an abusive label, or an action other than `allow`."""
    labelled = is_abusive(model.policy.choose(probabilities, model.space), model.space)
    return labelled | (model.policy.action_levels(probabilities, model.space) > 0)


def spans_of_flagged(model: Classifier, texts: Sequence[str]) -> list[list[Span]]:
    """As `abusive_spans`, for texts that are known to be flagged."""
    found: list[list[Span]] = [[] for _ in texts]
    posts = [_passages(row, text, words) for row, text in enumerate(texts) if (words := word_places(text))]
    studied = [post[0] for post in posts if len(post) == 1]
    long_posts = [post for post in posts if len(post) > 1]
    wholes = [[passage.without([]) for passage in post] for post in long_posts]
    for post, verdicts in zip(long_posts, _judge(model, wholes), strict=True):
        order = np.argsort(-verdicts.odds, kind="stable")[: max(1, int(verdicts.flagged.sum()))]
        studied += [post[index] for index in order[:MOST_PASSAGES]]
        for index in order[MOST_PASSAGES:]:
            row, _, words = post[index]
            found[row].append(Span(words[0][0], words[-1][1], _sigmoid(verdicts.odds[index])))
    for passage, marked in zip(studied, _marked_words(model, studied), strict=True):
        found[passage.row] += marked
    return list(map(merged, found))


def merged(found: Iterable[Span]) -> list[Span]:
    """Overlapping spans as one, with the highest of their scores. The strongest comes first."""
    joined: list[Span] = []
    for span in sorted(found, key=lambda span: span.start):
        if joined and span.start < joined[-1].end:
            last = joined.pop()
            span = Span(last.start, max(last.end, span.end), max(last.score, span.score))
        joined.append(span)
    return sorted(joined, key=lambda span: -span.score)


def pieces(text: str, found: Iterable[Span]) -> list[tuple[str, bool]]:
    """The text in order, each piece with whether it is one of the spans."""
    cuts = [0, *sorted(edge for span in found for edge in (span.start, span.end)), len(text)]
    return [(text[start:end], number % 2 == 1) for number, (start, end) in enumerate(pairwise(cuts))]


def masked(text: str, found: Iterable[Span]) -> str:
    """The text with a star for each character of the spans. Spaces stay, and so does the length."""
    return "".join(re.sub(r"\S", "*", piece) if is_span else piece for piece, is_span in pieces(text, found))


def _passages(row: int, text: str, words: list[tuple[int, int]]) -> list[_Passage]:
    return [
        _Passage(row, text, words[start : stop + PASSAGE_OVERLAP])
        for start, stop in spans(max(1, len(words) - PASSAGE_OVERLAP), PASSAGE_WORDS)
    ]


def _marked_words(model: Classifier, passages: list[_Passage]) -> list[list[Span]]:
    weighed = [_weigh(verdicts.odds) for verdicts in _judge(model, list(map(_variants, passages)))]
    orders = [np.argsort(-strengths, kind="stable").tolist() for strengths, _ in weighed]
    remainders = [
        [passage.without(order[:count]) for count in range(1, len(order))]
        for passage, order in zip(passages, orders, strict=True)
    ]
    marked = []
    for passage, (strengths, alone), order, left in zip(
        passages, weighed, orders, _judge(model, remainders), strict=True
    ):
        needed = [*left.flagged, False].index(False) + 1
        chosen = {*order[:needed], *np.flatnonzero(alone >= PLAIN_INSULT).tolist()}
        marked.append([Span(*passage.words[index], _sigmoid(strengths[index])) for index in chosen])
    return marked


def _variants(passage: _Passage) -> list[str]:
    """The passage without each of its n words, each alone, each with the next (n - 1), and the whole."""
    words = range(len(passage.words))
    return [
        *(passage.without([index]) for index in words),
        *(passage.between(index, index) for index in words),
        *(passage.between(index, index + 1) for index in words[:-1]),
        passage.without([]),
    ]


def _weigh(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the log-odds of the `_variants`: each word's strength, and its log-odds alone."""
    removed, alone, rest = np.split(odds, 3)
    pairs, whole = rest[:-1], rest[-1]
    best_pair = np.maximum(np.r_[-np.inf, pairs], np.r_[pairs, -np.inf]) if len(pairs) else alone
    return (whole - removed + (alone + best_pair) / 2) / 2, alone


def _judge(model: Classifier, groups: list[list[str]]) -> list[_Verdicts]:
    """The verdicts on each group of texts, from one call of the model."""
    texts = [text for group in groups for text in group]
    probabilities = model.probabilities(texts) if texts else np.empty((0, len(model.space.names)))
    scores = abuse_score(probabilities, model.space).clip(1e-12, 1 - 1e-12)
    ends = np.cumsum([len(group) for group in groups], dtype=int)
    odds, flagged = np.log(scores / (1 - scores)), flagged_rows(model, probabilities)
    return list(map(_Verdicts, np.split(odds, ends), np.split(flagged, ends), strict=False))[:-1]


def _sigmoid(odds: float) -> float:
    return float(1 / (1 + np.exp(-odds)))
