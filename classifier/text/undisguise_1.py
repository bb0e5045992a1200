"""How "undisguise-1" joins words and reads the keyboard. Stored models learnt on it, so it never changes."""

import re

from classifier.text.letters import as_typed_in_korean

_LATIN_WORD = re.compile("[A-Za-z]+")
# A digit before a counter is a number, and a stop after a sentence ending is punctuation.
_INSERTED = re.compile(
    r"(?<=[가-힣ㄱ-ㅎ])(?:\d{1,2}(?![년개명월일시분초살세위등번차회대만천백억원점부화편주층호배인])"
    r"|[@*_^#$%&+=|/\\~·-]|(?<![다요네지까죠냐야고데음함임나라자어아ㅋㅎ])[.,])(?=[가-힣ㄱ-ㅎ])"
)
_SPACED_OUT = re.compile(r"(?<![^ ])[가-힣ㄱ-ㅎ](?: [가-힣ㄱ-ㅎ](?![가-힣ㄱ-ㅣ]))+")


def _undo_keyboard(text: str) -> str:
    words = _LATIN_WORD.findall(text)
    spelt = {word: korean for word in words if len(word) >= 3 and (korean := as_typed_in_korean(word))}
    if not spelt:
        return text
    # English spells Korean by chance, so with no Hangul around it takes nearly all the words.
    share = sum(len(word) for word in words if word in spelt) / sum(map(len, words))
    if share < (0.9 if text.isascii() else 0.5):
        return text
    return _LATIN_WORD.sub(lambda match: spelt.get(match[0], match[0]), text)


def joined_freely(text: str) -> str:
    text = _INSERTED.sub("", _undo_keyboard(text))
    return _SPACED_OUT.sub(lambda match: match[0].replace(" ", ""), text)
