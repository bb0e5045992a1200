"""Refuse an export whose Hangul was escaped or garbled on the way: a model would allow every comment."""

import re

from kohate_core.corpus.table import Table
from kohate_core.errors import KohateError

SAMPLE_ROWS = 200
_HANGUL = re.compile("[가-힣ㄱ-ㅣ]")
_CAUSES = {
    r"written as \u escapes. Export it with ensure_ascii=False": re.compile(r"(?i)\\u[a-d][0-9a-f]{3}"),
    "written as escaped bytes. Decode the texts before exporting them": re.compile(
        r"(?i)(?<!\S)(?!\S*://)\S*?(?:\\x|%)e[a-d](?:(?:\\x|%)[89ab][0-9a-f]){2}"
    ),
    "garbled, as when UTF-8 is opened as Latin-1. Export it again as UTF-8": re.compile(
        "(?:[ê-í][\x80-¿Œ-™]{2}){2}"
    ),
    "replaced by question marks. Export it again as UTF-8": re.compile(
        r"^[?\ufffd]{2,} [?\ufffd]+[^A-Za-z]*$"
    ),
}


def check_readable(table: Table) -> None:
    """One odd comment is a user's own. It takes most of a file's first rows."""
    texts = [text[:300] for text in table.texts[:SAMPLE_ROWS] if text.strip()]
    suspects = [text for text in texts if not _HANGUL.search(text)]
    for cause, sign in _CAUSES.items():
        if len(found := list(filter(sign.search, suspects))) > max(1, len(texts) / 2):
            raise KohateError(f"{table.name} has texts such as {found[0][:40]!r}. Its Hangul was {cause}.")
