"""Long posts are judged sentence by sentence, so that harmless filler cannot bury one abusive line."""

import re

from kohate_core.batching import spans

_SENTENCE_END = re.compile(r"(?<=[.!?~…])\s+|\s*\n\s*|(?<=[가-힣][.!?])(?=[가-힣])")
SHORTEST = 8
LONGEST = 100


def windows(text: str, limit: int) -> list[str]:
    """The text itself if it is within `limit` characters, and otherwise pieces that cover all of it."""
    if len(text) <= limit:
        return [text]
    sentences: list[str] = []
    for sentence in filter(None, _SENTENCE_END.split(text)):
        if sentences and len(sentences[-1]) < SHORTEST:
            sentences[-1] += f" {sentence}"
        else:
            sentences.append(sentence)
    half = max(1, min(LONGEST, limit) // 2)
    # Run-on text is cut with an overlap of half a window, so no word is seen only in halves.
    return [
        sentence[start : stop + half]
        for sentence in sentences
        for start, stop in spans(max(1, len(sentence) - half), half)
    ] or [""]
