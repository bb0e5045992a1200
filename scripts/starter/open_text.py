"""The open sets, less every text that the starter is measured on."""

import json
import re

from kohate.data.catalogue import require
from kohate.data.open_sets import READERS, Row, kosbi
from kohate.data.tasks import load_task
from kohate_core.hangul import nfc

# Copies of one comment in two sets differ in punctuation and in where they were cut.
OPENING_LETTERS = 20
_NOT_A_LETTER = re.compile(r"[\W_]+")


def fingerprint(text: str) -> str:
    return _NOT_A_LETTER.sub("", nfc(text)).casefold()[:OPENING_LETTERS]


def _measured() -> set[str]:
    """`twitch` is not here, because that task drops its own rows that resemble an open set's."""
    tables = [load_task(name).test for name in ("beep", "unsmile", "kmhas", "kodoli")]
    texts = [text for table in (*tables, load_task("unsmile").train) if table for text in table.texts]
    texts += [row["sentence"] for row in kosbi("test")]
    spans = require("kold_spans", "experiment/gs_kold_valid.json").read_text(encoding="utf-8")
    return set(map(fingerprint, texts + [row["standard"] for row in json.loads(spans)]))


def open_rows() -> dict[str, list[Row]]:
    """The rows of each source. A text that is in several stays in the first, with that source's labels."""
    seen, sources = _measured(), {}
    for name, read in READERS.items():
        sources[name] = rows = []
        for text, labels in read():
            if (key := fingerprint(text)) and key not in seen:
                seen.add(key)
                rows.append(Row(" ".join(nfc(text).split()), labels))
    return sources
