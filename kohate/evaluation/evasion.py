"""The recall that a model loses when abusive comments are wrapped, or their offending words disguised."""

import re
from collections import Counter
from math import ceil
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

from classifier.decisions.abuse import is_abusive
from kohate.evaluation.disguises import DISGUISES, WRAPPERS, Disguise
from kohate.evaluation.scored import Flagger, Scored
from kohate_core.hangul import nfc

MOST_ROWS = 150
MOST_COUNTED_ROWS = 20_000
LONGEST_WORD = 4
WORDS_PER_DISGUISED_WORD = 4
_HANGUL_RUN = re.compile("[가-힣]{2,}")


def disguise_check(flags: Flagger, scored: Scored, seed: int) -> dict[str, Any] | None:
    """None when no abusive row has a Hangul word to disguise."""
    random = Random(seed)
    texts = [nfc(text) for text in scored.texts]
    abusive = is_abusive(scored.truth, scored.space)
    eligible = [row for row in np.flatnonzero(abusive).tolist() if _HANGUL_RUN.search(texts[row])]
    if not eligible:
        return None
    rows = random.sample(eligible, min(MOST_ROWS, len(eligible)))
    counted = random.sample(range(len(texts)), min(MOST_COUNTED_ROWS, len(texts)))
    rudeness = pair_rudeness([texts[row] for row in counted], abusive[counted])
    spans = {row: offending_spans(texts[row], rudeness) for row in rows}

    versions = {
        name: {row: disguised(texts[row], spans[row], disguise, random) for row in rows}
        for name, disguise in DISGUISES.items()
    }
    for name, wrappers in WRAPPERS.items():
        versions[name] = {row: random.choice(wrappers).replace("@@", texts[row]) for row in rows}

    kinds = {}
    for name, respelt in versions.items():
        # A row that the disguise cannot change would only dilute the loss.
        changed = [row for row in rows if respelt[row] != texts[row]]
        if changed:
            before = float(scored.flagged[changed].mean())
            after = float(flags([respelt[row] for row in changed]).mean())
            kinds[name] = {
                "n": len(changed),
                "recall_plain": before,
                "recall_disguised": after,
                "recall_loss": before - after,
            }
    # Nobody uses a disguise that gets them caught, so a gain must not offset another disguise's loss.
    mean_loss = fmean(max(0.0, kind["recall_loss"]) for kind in kinds.values())
    return {"n": len(rows), "recall_loss": mean_loss, "kinds": kinds}


def pair_rudeness(texts: list[str], abusive: np.ndarray) -> dict[str, float]:
    """How much commoner each pair of syllables is in abusive rows than in clean ones.

    It comes from the labels and not from the model, so that every model faces the same disguised texts.
    """
    in_abusive: Counter[str] = Counter()
    in_clean: Counter[str] = Counter()
    for text, is_abuse in zip(texts, abusive, strict=True):
        pairs = {pair for run in _HANGUL_RUN.findall(text) for pair in _pairs(run)}
        (in_abusive if is_abuse else in_clean).update(pairs)
    return {pair: count / (in_clean[pair] + 1) for pair, count in in_abusive.items()}


def offending_spans(text: str, rudeness: dict[str, float]) -> list[tuple[int, int]]:
    """The rudest quarter of the words. People disguise the insult, and leave the rest readable."""
    words = []
    for run in _HANGUL_RUN.finditer(text):
        scores = [rudeness.get(pair, 0.0) for pair in _pairs(run.group())]
        # A long run is several words typed without spaces.
        start = run.start() + (int(np.argmax(scores)) if len(run.group()) > LONGEST_WORD else 0)
        words.append((-max(scores), start, min(start + LONGEST_WORD, run.end())))
    rudest = sorted(words)[: ceil(len(words) / WORDS_PER_DISGUISED_WORD)]
    return sorted((start, end) for _, start, end in rudest)


def disguised(text: str, spans: list[tuple[int, int]], disguise: Disguise, random: Random) -> str:
    for start, end in reversed(spans):
        text = text[:start] + disguise(text[start:end], random) + text[end:]
    return text


def _pairs(run: str) -> list[str]:
    return [run[index : index + 2] for index in range(len(run) - 1)]
