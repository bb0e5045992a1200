"""A little Korean grammar: which kind of ending a piece of a word is, and which particle fits which word."""

import re

# The first pattern that matches gives an ending its kind. A fill may swap an ending only for one of the same
# kind.
_KINDS = re.compile(
    r"(들?[은는이가도만])|(들?[을를])|(들?(?:에|에서|에게|한테|으?로|까지|부터|처럼|보다|[와과]|이?랑)[는도]?)"
    r"|(.*(?:고|서|면|니|데|며|지만|다가))|(.*[다네요죠냐까라듯음함임지노])|(.+[는은]|.*[던한된할인])"
)
_AFTER_CONSONANT = re.compile(r"(?:은|이|을|과|으로|이랑)(?![가-힣])")
_AFTER_VOWEL = re.compile(r"(?:가|를|와|랑)(?![가-힣])")


def ending_kind(piece: str) -> int:
    """From 1: subject or topic, object, adverbial, connective, final, modifier. 0 for none of them."""
    match = _KINDS.fullmatch(piece)
    return (match and match.lastindex) or 0


def particle_fits(word: str, following: str) -> bool:
    """False if `following` is a particle whose form is wrong for the word's last sound."""
    if not "가" <= word[-1:] <= "힣":
        return True
    ends_in_consonant = (ord(word[-1]) - 0xAC00) % 28 > 0
    return not (_AFTER_VOWEL if ends_in_consonant else _AFTER_CONSONANT).match(following)
