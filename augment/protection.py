"""Text that is never edited, and never brought in by a fill."""

import regex

from augment.settings import AugmentSettings
from kohate_core.hangul import nfc

# Comments are spaced freely, so 안 and 못 are protected wherever they stand.
NEGATION = (
    r"[안않못없읎]|아[니닌님닙냐녀녔닐뇨]|(?<=지 ?)[마말맙]|말[고자라아]|마[라세셈]|^[마말]$"
    r"|(?i:(?<![a-z])(?:no|not|never|nor|[a-z]+n['’]t)(?![a-z]))"
)
ADDRESS = (
    r"(?i:(?:https?://|www\.)\S+"
    r"|(?<![a-z0-9._+-])[a-z0-9._+-]{1,64}(?:@[a-z0-9-]+)?\.[a-z]{2,}(?:[./?#][!-~]*)?)"
)
MENTION_OR_HASHTAG = r"[@#]+[\w.]*"
# A number is protected with the unit that follows it: 3개 must not become 3년.
NUMBER = r"\d+(?:[.,:/-]\d+)*[%\p{L}]?"
TYPED_SPECIAL_TOKEN = r"\[[A-Z]+\]|</?[a-z]+>"
PAIRED_MARK = r"""[\p{Ps}\p{Pe}\p{Pi}\p{Pf}"'<>]"""
DEFAULTS = (ADDRESS, MENTION_OR_HASHTAG, NUMBER, TYPED_SPECIAL_TOKEN, NEGATION, PAIRED_MARK)


def protected_patterns(settings: AugmentSettings) -> list[regex.Pattern[str]]:
    """The user's patterns stand apart, so that an earlier match of another cannot hide theirs."""
    own = [
        *(f"(?i){regex.escape(nfc(word))}" for word in settings.protect if word),
        *settings.protect_patterns,
    ]
    defaults = ["|".join(DEFAULTS)] if settings.protect_defaults else []
    return [regex.compile(nfc(pattern)) for pattern in (*defaults, *own)]
