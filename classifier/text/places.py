"""Where the words of a raw text are, with each disguised word kept in one piece."""

import re

_TAG = r"</?(?:{})(?:\s[^<>]{{0,300}})?/?>"
_ANY_TAG = _TAG.format("a|b|i|u|s|em|strong|span|font|br|p|div|li|ul|ol|td|tr|table|img|blockquote|h[1-6]")
_INLINE_TAG = _TAG.format("a|b|i|u|s|em|strong|span|font")
_LETTER = rf"(?:(?!{_ANY_TAG})\S)"
_PIECE = re.compile(
    rf"{_ANY_TAG}|https?://[!-;=?-~]+|(?P<word>"
    rf"(?:{_LETTER} ){{2,7}}{_LETTER}(?![^\s.,!?<])"  # Letters with spaces between them: 멍 청 아.
    rf"|{_LETTER}{{0,20}}?[가-힣]{{2}}(?=[.,!?~…]+[가-힣]{{2}})"  # Dots part 싫다..진짜, not 시..발.
    r"|[가-힣]{8}(?=[가-힣]{3})"  # A sentence typed with no spaces is several words.
    rf"|{_LETTER}(?:(?:{_INLINE_TAG}){{0,4}}{_LETTER}){{0,39}})",  # A tag may split a word: 멍<b>청아.
    re.IGNORECASE,
)
# Those that seldom end a noun. 이 and 도 often do, as in 멍청이.
_PARTICLE = re.compile(
    "(?<=[가-힣]{2})(?:들[이아도]|들?(?:[은는을를가의]|에게|한테|라고|말고|같[은아다])|들)$"
)
_PUNCTUATION = ".,!?~…;:\"'“”‘’()[] "


def word_places(text: str) -> list[tuple[int, int]]:
    """The start and end of each word, without its particle, punctuation and tags. Links are no words."""
    places = []
    for match in _PIECE.finditer(text):
        if word := _PARTICLE.sub("", (match["word"] or "").strip(_PUNCTUATION)):
            start = match.start() + match["word"].index(word)
            places.append((start, start + len(word)))
    # Where nothing else is left to blame, the punctuation is.
    return places or [match.span() for match in re.finditer(r"\S{1,40}", text)]
