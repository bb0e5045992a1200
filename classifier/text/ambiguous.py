"""Disguises that look like ordinary writing, each undone only where the text gives evidence for it.

시/발 is a disguise and 서울시/발표 is not. What is in doubt stays as typed, for the model to judge.
"""

import re

from classifier.text.letters import as_typed_in_korean

_LETTER = "[가-힣ㄱ-ㅎ]"
_COUNTERS = "년개명월일시분초살세위등번차회대만천백억원점부화편주층호배인병마권장잔끼탄기"
# Syllables that are everyday words alone. A gap beside one of them needs no explaining.
_PRONOUNS = "이그저너넌난나내네니날널제전왜뭐뭘"
_ADVERBS = "또더좀잘안못다꼭참딱막늘곧및"
_WORDS = _PRONOUNS + _ADVERBS + "첫몇한두세수것거게건걸때듯줄중적데뿐등할볼본될된와헐음응흠"
_PARTICLES = "은는이가을를의에도와과로만"

# A word is rarely cut after its first syllable, or before its last, except to disguise it.
_AFTER_ONE = rf"(?<={_LETTER})(?<![가-힣ㄱ-ㅣA-Za-z0-9].)"
_AFTER_ONE_OR_TWO = rf"(?<={_LETTER})(?<![가-힣ㄱ-ㅣ]{{3}})"
_INSERTED = re.compile(
    rf"(?=[!-@\\^_|~·])(?<={_LETTER})(?:"
    rf"(?<![가-힣ㄱ-ㅣ].)(?<![{_WORDS}총약단])\d{{1,3}}(?![{_COUNTERS}])"
    # 발 counts bullets, as in 역시1발, and a particle follows a title, as in 시즌2는.
    rf"|{_AFTER_ONE_OR_TWO}\d(?![{_COUNTERS.replace('끼', '')}{_PARTICLES}발보])"
    rf"|{_AFTER_ONE}(?<![{_WORDS}아오어에ㅋㅎ])[.~_=|-]"
    rf"|{_AFTER_ONE}[@*^$%\\]"
    rf"|[@*^$%\\](?={_LETTER}(?![가-힣]))"
    # These marks also make lists, as in 개·돼지 and 개/소/말, so the whole word must be two letters.
    rf"|(?<![^ ].)[,/·&+#](?={_LETTER}(?![가-힣,/·&+#]))"
    rf")(?={_LETTER})"
)
# Halves that have no ordinary reading when a digit or a mark parts them, wherever they stand in a word.
_PARTED = re.compile(
    r"(새(?=.{1,3}끼)|지(?=.{1,3}랄)|미친(?=.[놈년])|개[시씨병](?=.{1,3}[발신]))[\d.,@*^~_-]{1,3}(?=[끼랄놈년발신])"
)
_NEVER_APART = ("새끼", "지랄", "존나")
# Inside a sentence these can be two words, as in 출근 시 발 조심. At its start or end they cannot.
_APART_AT_AN_EDGE = re.compile(
    r"^(?:[시씨] 발|병 신)(?![가-힣])|(?<![^ ])(?<![\d한두세네] )(?:[시씨] 발|병 신)(?=[^가-힣]{0,9}$)"
)
_SINGLES = re.compile(r"(?<![^ ])[가-힣ㄱ-ㅎ](?: [가-힣ㄱ-ㅎ](?![가-힣ㄱ-ㅣ]))+")
_AMOUNT = re.compile(rf"(?:[\d한두세네섯곱덟홉열몇십백천만] )[{_COUNTERS}]|[김이박최정] 씨")
_LATIN_WORD = re.compile("(?<![A-Za-z0-9_])[A-Za-z]+(?![A-Za-z0-9_])")
_UNLIKE_ENGLISH = re.compile("[b-df-hj-np-tv-xz]{4}|q[^u]|[a-z][A-Z][a-z]")
SHORTEST_KEYED_WORD = 4
SHORTEST_SPACED_WORD = 3


def without_insertions(text: str) -> str:
    """시1발 and 병.신 without the digit or the mark."""
    return _INSERTED.sub("", _PARTED.sub(lambda halves: halves[1], text))


def _joined(letters: list[str]) -> str:
    word = "".join(letters)
    is_initials = len(word) <= 4 and re.fullmatch("[ㄱ-ㅊㅌㅍ]+", word)
    unexplained = sum(letter not in _WORDS and letter not in "ㅋㅎ" for letter in word)
    is_spaced_out = len(word) >= SHORTEST_SPACED_WORD and unexplained >= max(2, len(word) / 2)
    return word if is_initials or is_spaced_out or word in _NEVER_APART else " ".join(letters)


def _closed_up(run: re.Match[str]) -> str:
    # The 이 of 이 멍 청 아, and the counter of an amount such as 여섯 시, are words whatever follows them.
    words: list[list[str]] = [[]]
    for at in range(run.start(), run.end(), 2):
        is_opening = not words[-1] and run.string[at] in "이그저너넌야"
        if is_opening or (at >= 2 and _AMOUNT.match(run.string, at - 2)):
            words += [[run.string[at]], []]
        else:
            words[-1].append(run.string[at])
    return " ".join(_joined(letters) for letters in words if letters)


def without_spacing(text: str) -> str:
    """멍 청 아 and ㅅ ㅂ as one word. `text` has single spaces only."""
    text, runs = _SINGLES.subn(_closed_up, text)
    return _APART_AT_AN_EDGE.sub(lambda pair: pair[0].replace(" ", ""), text) if runs else text


def without_wrong_layout(text: str) -> str:
    """ajdcjddk as 멍청아. Only words unlike English count, because rock spells 개차 by chance."""
    if not _UNLIKE_ENGLISH.search(text):
        return text
    spelt = {word: as_typed_in_korean(word) for word in set(_LATIN_WORD.findall(text))}
    sure = {
        word: korean
        for word, korean in spelt.items()
        if korean and len(word) >= SHORTEST_KEYED_WORD and _UNLIKE_ENGLISH.search(word)
    }
    # A comment typed wholly on the wrong layout has no Hangul, and no word that fails to spell Korean.
    chosen = spelt if sure and text.isascii() and all(spelt.values()) else sure
    return _LATIN_WORD.sub(lambda word: chosen.get(word[0]) or word[0], text)
