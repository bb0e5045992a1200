"""Whether harmless text can hide abuse, and whether it adds up to a flag, at several lengths."""

from collections.abc import Iterator
from itertools import compress, cycle, islice
from random import Random
from typing import Any

from classifier.decisions.abuse import is_abusive
from kohate.evaluation import suites
from kohate.evaluation.scored import Flagger, Scored, share

SENTENCES_BEFORE = (1, 3, 25)
POST_CHARACTERS = (100, 300, 1000)
POSTS = 40
LONGEST_COMMENT = 100
FEWEST_INSULTS, FEWEST_HARMLESS = 10, 50
"""A file with fewer comments of a kind is topped up with the bundled sentences."""
MOST_HARMLESS = 400
SEPARATORS = (" ", "\n")


def posts_check(flags: Flagger, scored: Scored, seed: int) -> dict[str, Any] | None:
    """Join comments that the model judges rightly alone, so that any error comes from the joining.

    None if it flags no abusive comment, or allows no harmless one.
    """
    random, abusive = Random(seed), is_abusive(scored.truth, scored.space)

    def own(rows: Any, most: int) -> list[str]:
        texts = dict.fromkeys(compress(scored.texts, rows))
        short = [text for text in texts if text.strip() and len(text) <= LONGEST_COMMENT]
        return random.sample(short, min(most, len(short)))

    insults, harmless = own(abusive & scored.flagged, POSTS), own(~abusive & ~scored.flagged, MOST_HARMLESS)
    own_comments = len(insults) + len(harmless)
    if len(insults) < FEWEST_INSULTS:
        insults += compress(probes := suites.abusive_probes(), flags(probes))
    if len(harmless) < FEWEST_HARMLESS:
        harmless += compress(sentences := suites.harmless_sentences(), ~flags(sentences))
    if not insults or not harmless:
        return None

    def shuffled() -> Iterator[str]:
        return cycle(random.sample(harmless, len(harmless)))

    def flagged(posts: list[list[str]]) -> dict[str, Any]:
        return share(flags([separator.join(post) for post, separator in zip(posts, cycle(SEPARATORS))]))

    return {
        "own_comments": own_comments,
        "bundled_comments": len(insults) + len(harmless) - own_comments,
        "abusive": [
            {"sentences": count} | flagged([[*islice(shuffled(), count), insult] for insult in insults])
            for count in SENTENCES_BEFORE
        ],
        "harmless": [
            {"characters": length} | flagged([_filling(shuffled(), length) for _ in range(POSTS)])
            for length in POST_CHARACTERS
        ],
    }


def _filling(comments: Iterator[str], characters: int) -> list[str]:
    post = []
    while characters > 0:
        post.append(next(comments))
        characters -= len(post[-1]) + 1
    return post
