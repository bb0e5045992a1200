"""Which words made a model flag a comment.

In each flagged sentence, every word is scored alone. Words are marked, strongest first, until the rest of the
sentence would pass. If no few words carry the abuse, all are marked. A long word is narrowed to the syllables
that are flagged.
"""

import re
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from classifier.decisions.abuse import abuse_score, is_abusive
from classifier.decisions.policy import Answers
from classifier.posts import distinct_logits, length_penalty
from classifier.scorer import Model
from classifier.text.normalise import NORMALISERS
from classifier.text.word_offsets import Word, in_sentences, words_of
from classifier.text.words import lengths_of
from kohate_core.runtime.gpu_faults import explaining_gpu_faults

LONGEST_SENTENCE_WORDS = 20
# This many of a post's worst sentences get every test. In the others each word is only scored alone, which
# keeps a long post's cost near that of its prediction.
DETAILED_SENTENCES = 4
# A word with these log odds by itself, which are 90%, is always marked, however harmless its neighbours.
PLAIN_INSULT = 2.2
# Words that are harmless alone may be marked too. If it takes more than this many, or half of the sentence,
# it is the sentence that is abusive.
MOST_HELPING_WORDS = 2
LONG_WORD = 4


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    """Code points of the source text, so that `text[start:end]` is the span."""
    score: float
    """From 0 to 1. The higher, the more surely this span is a cause of the flag."""


class _Verdicts(NamedTuple):
    odds: np.ndarray
    """The log odds of abuse, because a confident model's probabilities barely move."""
    flagged: np.ndarray


type _Search[Result] = Generator[list[str], _Verdicts, Result]
"""Yields texts and is sent the model's verdicts on them, so that many searches can share each batch."""


@explaining_gpu_faults()
def spans_of_flagged(model: Model, texts: Sequence[str]) -> list[list[Span]]:
    """For each flagged text, the spans that made `model` flag it, strongest first. They never overlap."""
    found = _in_worst_sentences(model, texts)
    # A short comment is also read whole, so what is left of several sentences may be flagged together.
    short = [row for row, text in enumerate(texts) if len(text) <= model.scorer.window]
    rests = [masked(texts[row], found[row], " ") for row in short]
    again = np.flatnonzero(_flagged(model, model.policy.answers(model.outputs(rests), model.space)))
    for index, spans in zip(
        again, _in_worst_sentences(model, [rests[index] for index in again]), strict=True
    ):
        found[short[index]] += spans
    return list(map(merged, found))


def _in_worst_sentences(model: Model, texts: Sequence[str]) -> list[list[Span]]:
    normalise = NORMALISERS[model.manifest.normalisation]
    posts = [in_sentences(text, words_of(text, normalise), LONGEST_SENTENCE_WORDS) for text in texts]
    plains = [list(map(_joined, post)) for post in posts]
    rates = [length_penalty(model.manifest.posts, sentences) for sentences in plains]
    rows, searches = [], []
    for row, verdicts in enumerate(_judge(model, plains, rates)):
        # A comment can be flagged as a whole although none of its sentences is.
        for rank, index in enumerate(_worst_first(verdicts, at_least=1)):
            words, odds = posts[row][index], verdicts.odds[index]
            rows.append(row)
            searches.append(_sentence_spans(words, odds, rank < DETAILED_SENTENCES))
    found: list[list[Span]] = [[] for _ in texts]
    for row, spans in zip(rows, _run_together(model, searches), strict=True):
        found[row] += spans
    return found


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


def masked(text: str, found: Iterable[Span], star: str = "*") -> str:
    """The text with a star for each character of the spans. Spaces stay, and so does the length."""
    return "".join(re.sub(r"\S", star, piece) if is_span else piece for piece, is_span in pieces(text, found))


def _sentence_spans(words: list[Word], odds: float, is_detailed: bool) -> _Search[list[Span]]:
    alone = yield [word.plain for word in words]
    attributions, marked = odds + alone.odds, alone.flagged
    if is_detailed and len(words) > 1:
        # What a word adds in context ranks the spans better than its own score does.
        without = yield [_joined(words[:index] + words[index + 1 :]) for index in range(len(words))]
        attributions += odds - without.odds
        marked = yield from _necessary_words(words, alone, attributions)
    # Where a Korean sentence is marked whole, a time or a tag's name beside it is left out.
    is_ascii = np.array([word.plain.isascii() for word in words])
    sentence = ~is_ascii | alone.flagged | (is_ascii.mean() > 0.5)
    spans = []
    for index in np.flatnonzero(marked if marked.any() else sentence):
        word = words[index]
        parts = [(0, word.stem_length if marked.any() else len(word.plain))]
        if is_detailed and marked[index] and alone.flagged[index] and _is_long(word):
            parts = (yield from _flagged_syllables(word.plain)) or parts
        # An attribution is the sum of up to three log odds.
        spans += [Span(*word.in_source(*part), _sigmoid(attributions[index] / 3)) for part in parts]
    return spans


def _is_long(word: Word) -> bool:
    return word.stem_length >= LONG_WORD and not word.plain.isascii()


def _necessary_words(words: list[Word], alone: _Verdicts, attributions: np.ndarray) -> _Search[np.ndarray]:
    """A few words without which the sentence passes, or none if there are no such words."""
    if alone.flagged.any():
        marked = alone.flagged & (alone.odds >= PLAIN_INSULT)
        additions = [[index] for index in np.lexsort((-attributions, ~alone.flagged)) if not marked[index]]
    else:
        # An insult may take two words, as 나가 죽어 does.
        marked = np.zeros(len(words), dtype=bool)
        pairs = yield [_joined(words[first : first + 2]) for first in range(len(words) - 1)]
        additions = [[first, first + 1] for first in _worst_first(pairs)]
    for addition in [[], *additions]:
        marked[addition] = True
        helping = (marked & ~alone.flagged).sum()
        if helping > MOST_HELPING_WORDS or (helping and alone.flagged.any() and marked.mean() >= 0.5):
            break
        rest = [word for word, is_marked in zip(words, marked, strict=True) if not is_marked]
        if marked.any() and not (yield [_joined(rest)] if rest else []).flagged.any():
            return marked
    return np.zeros_like(marked)


def _worst_first(verdicts: _Verdicts, at_least: int = 0) -> np.ndarray:
    """The flagged rows, from the worst down."""
    return np.argsort(-verdicts.odds, kind="stable")[: max(at_least, verdicts.flagged.sum())]


def _flagged_syllables(word: str) -> _Search[list[tuple[int, int]]]:
    """The places of the insults inside a word. There are none if the rest of it would be flagged too."""
    twos = yield [word[start : start + 2] for start in range(len(word) - 1)]
    threes = yield [word[start : start + 3] for start in range(len(word) - 2)]
    # A third syllable belongs to the insult if it makes it worse: 개새끼, but not 한씨발.
    before, after = twos.odds[:-1], twos.odds[1:]
    is_worse = (threes.odds > before) & (threes.odds > after)
    longer = threes.flagged & is_worse
    windows = [(twos.odds[start], start, 2) for start in np.flatnonzero(twos.flagged)]
    windows += [(threes.odds[start], start, 3) for start in np.flatnonzero(longer)]
    windows.sort(reverse=True)
    left = word
    for number, (_, start, size) in enumerate(windows, 1):
        left = left[:start] + "\0" * size + left[start + size :]
        is_last_plain_one = number == len(windows) or windows[number][0] < PLAIN_INSULT
        if is_last_plain_one and not (yield re.findall("[^\0]+", left)).flagged.any():
            return [run.span() for run in re.finditer("\0+", left)]
    return []


def _run_together(model: Model, searches: list[_Search[list[Span]]]) -> list[list[Span]]:
    """The result of each search. Each round scores what all the unfinished ones ask for."""
    results: list[list[Span]] = [[] for _ in searches]
    asked = {number: next(search) for number, search in enumerate(searches)}
    while asked:
        verdicts = _judge(model, list(asked.values()), [0.0] * len(asked))
        for number, verdict in zip(list(asked), verdicts, strict=True):
            try:
                asked[number] = searches[number].send(verdict)
            except StopIteration as finished:
                results[number] = finished.value
                del asked[number]
    return results


def _judge(model: Model, groups: list[list[str]], penalties: list[float]) -> list[_Verdicts]:
    """The verdicts on each group of normalised texts, which has its `length_penalty`."""
    space, sizes = model.space, list(map(len, groups))
    texts = [text[: model.scorer.window] for text in chain.from_iterable(groups)]
    if not texts:
        return [_Verdicts(np.empty(0), np.empty(0, dtype=bool)) for _ in groups]
    outputs = distinct_logits(texts, model.scorer)
    is_abuse = np.pad(~space.clean_columns, (0, outputs.shape[1] - len(space.names)), constant_values=True)
    outputs = outputs - np.outer(np.repeat(penalties, sizes) * lengths_of(texts), is_abuse)
    answers = model.policy.answers(outputs, space)
    scores = abuse_score(answers.probabilities, space).clip(1e-12, 1 - 1e-12)
    odds, flagged = np.log(scores / (1 - scores)), _flagged(model, answers)
    ends = np.cumsum(sizes)[:-1]
    return list(map(_Verdicts, np.split(odds, ends), np.split(flagged, ends), strict=True))


def _flagged(model: Model, answers: Answers) -> np.ndarray:
    """Which rows get an abusive label, or an action other than `allow`."""
    return is_abusive(answers.chosen, model.space) | (answers.levels > 0)


def _joined(words: list[Word]) -> str:
    return " ".join(word.plain for word in words)


def _sigmoid(odds: float) -> float:
    return float(1 / (1 + np.exp(-odds)))
