"""Which words made a model flag a comment.

Two tests weigh a word. Leaving it out shows what it adds in context, but sees nothing where a second insult
keeps the score up. Scoring it alone, and with a neighbour, finds each insult but knows no context. Words are
then marked, strongest first, until what is left would pass.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from classifier.decisions.abuse import abuse_score, is_abusive
from kohate_core.batching import spans

if TYPE_CHECKING:
    from classifier.model import Classifier

PASSAGE_WORDS = 20
PASSAGE_OVERLAP = 3
# The cost of a passage grows with the square of its words. Flagged passages past these are marked whole.
MOST_PASSAGES = 16
# Letters with spaces between them, as in 멍 청 아, are one word. A long run with no spaces is several.
_WORD = re.compile(r"(?:\S ){2,7}\S(?!\S)|\S{1,16}")

Place = tuple[int, int]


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
    words: list[Place]

    def between(self, first: int, last: int) -> str:
        return self.text[self.words[first][0] : self.words[last][1]]

    def without(self, left_out: Sequence[int]) -> str:
        pieces, position = [], self.words[0][0]
        for start, end in (self.words[index] for index in sorted(left_out)):
            pieces.append(self.text[position:start])
            position = end
        return "".join(pieces) + self.text[position : self.words[-1][1]]


class _Verdicts(NamedTuple):
    odds: np.ndarray
    """The log-odds of abuse, because a confident model's probabilities barely move."""
    flagged: np.ndarray


def abusive_spans(model: "Classifier", texts: Sequence[str]) -> list[list[Span]]:
    """For each text, the spans that made `model` flag it, strongest first. They never overlap.

    A text that is not flagged has none, and so has every text of a model with no harmless label.
    """
    found: list[list[Span]] = [[] for _ in texts]
    if model.space.clean is None or not len(texts):
        return found
    flagged = _judge(model, [list(texts)])[0].flagged
    posts = [_passages(row, texts[row]) for row in np.flatnonzero(flagged).tolist() if texts[row].strip()]
    chosen = []
    for passages, verdicts in zip(
        posts, _judge(model, [[each.without([]) for each in post] for post in posts]), strict=True
    ):
        order = np.argsort(-verdicts.odds, kind="stable")[: max(1, int(verdicts.flagged.sum()))]
        chosen += [passages[index] for index in order[:MOST_PASSAGES]]
    strengths = _strengths(model, chosen)
    orders = [np.argsort(-each, kind="stable").tolist() for each in strengths]
    remainders = [
        [passage.without(order[: count + 1]) for count in range(len(order))]
        for passage, order in zip(chosen, orders, strict=True)
    ]
    for passage, strength, order, left in zip(
        chosen, strengths, orders, _judge(model, remainders), strict=True
    ):
        count = int(np.argmin(left.flagged)) + 1
        for index in order[:count]:
            span = Span(*passage.words[index], float(1 / (1 + np.exp(-strength[index]))))
            if all(span.start != other.start for other in found[passage.row]):
                found[passage.row].append(span)
    return [sorted(row, key=lambda span: -span.score) for row in found]


def _passages(row: int, text: str) -> list[_Passage]:
    words = [match.span() for match in _WORD.finditer(text)]
    return [
        _Passage(row, text, words[start : stop + PASSAGE_OVERLAP])
        for start, stop in spans(max(1, len(words) - PASSAGE_OVERLAP), PASSAGE_WORDS)
    ]


def _strengths(model: "Classifier", passages: list[_Passage]) -> list[np.ndarray]:
    variants = [
        [
            passage.without([]),
            *(passage.without([index]) for index in range(len(passage.words))),
            *(passage.between(index, index) for index in range(len(passage.words))),
        ]
        for passage in passages
    ]
    strengths = []
    for verdicts in _judge(model, variants):
        removed, alone = np.split(verdicts.odds[1:], 2)
        strengths.append((alone + verdicts.odds[0] - removed) / 2)
    return strengths


def _judge(model: "Classifier", groups: list[list[str]]) -> list[_Verdicts]:
    """The verdicts on each group of texts, from one call of the model."""
    if not groups:
        return []
    probabilities = model.probabilities([text for group in groups for text in group])
    scores = abuse_score(probabilities, model.space).clip(1e-12, 1 - 1e-12)
    flagged = is_abusive(model.policy.choose(probabilities, model.space), model.space)
    cuts = np.cumsum([len(group) for group in groups])[:-1]
    return list(map(_Verdicts, np.split(np.log(scores / (1 - scores)), cuts), np.split(flagged, cuts)))
