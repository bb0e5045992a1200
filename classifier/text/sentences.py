"""Cut a post into sentences, although comments often end theirs with no punctuation."""

import re

from kohate_core.batching import spans

_PUNCTUATED = re.compile(r"(?<=[.!?~…])(?:\s|(?:(?<=[가-힣][.!?])|(?<=\.\.))(?=[가-힣]))|\n")
# Much quicker to search for, and most comments have none.
_SIGN_OF_PUNCTUATION = re.compile("[.!?~…\n]")
# Syllables that close a verb before 다: those ending in ㄴ, ㅄ or ㅆ, as in 한다, 없다 and 했다.
_BEFORE_DA = "".join(chr(code) for code in range(0xAC00, 0xD7A4) if (code - 0xAC00) % 28 in (4, 18, 20))
_ENDING = re.compile(
    # The space comes first, so that the search can skip from one to the next.
    rf"\s(?:(?<=[가-힣][요죠네냐라]\s)|(?<=[{_BEFORE_DA}니이하같좋싶]다\s)"
    r"|(?<=[ㅋㅎㅠㅜㅡㄷ^;♡♥\U0001f300-\U0001faff]\s))"
)
# A piece shorter than this says too little alone, and joins its neighbour.
SHORTEST = 5
LONGEST = 100


def _cut(text: str, boundary: re.Pattern[str]) -> list[str]:
    if len(text) < 2 * SHORTEST:
        return [text]
    pieces, start = [], 0
    for match in boundary.finditer(text):
        if match.start() - start >= SHORTEST and len(text) - match.end() >= SHORTEST:
            pieces.append(text[start : match.start()])
            start = match.end()
    return [*pieces, text[start:]]


def ends_sentence(word: str) -> bool:
    return bool(_ENDING.search(word + " "))


def sentences(text: str, run_on: int, limit: int) -> list[str]:
    """Pieces of at most `limit` characters that cover the text.

    Punctuation and line breaks always end a sentence. Endings such as 요 do in stretches over `run_on` long.
    """
    text = "\n".join(filter(None, [" ".join(line.split()) for line in text.splitlines()]))
    pieces = [
        piece
        for stretch in (_cut(text, _PUNCTUATED) if _SIGN_OF_PUNCTUATION.search(text) else [text])
        for piece in (_cut(stretch, _ENDING) if len(stretch) > run_on else [stretch])
    ]
    half = max(1, min(LONGEST, limit) // 2)
    if max(map(len, pieces)) <= (limit if len(pieces) == 1 else 2 * half):
        return pieces
    # What is still too long is cut with an overlap of half a window, so no word is seen only in halves.
    return [
        piece[start : stop + half]
        for piece in pieces
        for start, stop in spans(max(1, len(piece) - half), half)
    ]
