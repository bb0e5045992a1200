"""Reading rules from a file or a data frame, and the faults of a file that would keep a rule from firing."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from classifier.decisions.policy import ACTIONS
from kohate_core.corpus import DataSettings, read_table
from kohate_core.corpus.cells import column_text
from kohate_core.corpus.columns import MissingColumnError
from kohate_core.corpus.files import InputFile, format_of
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log

if TYPE_CHECKING:
    import pandas

_HINT = "Rules are a table with the columns `phrase` and `action`, or a .txt file with one phrase a line."
_WITH_ACTION = re.compile(rf"[,;\t]\s*(?:{'|'.join(ACTIONS)})\s*$", re.IGNORECASE)


class RuleTable:
    """`rows` are pairs of a phrase and its action."""

    def __init__(self, source: str | os.PathLike[str] | pandas.DataFrame) -> None:
        self._settings = DataSettings(text_column="phrase")
        self._path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
        try:
            table = read_table(source, self._settings)
        except MissingColumnError:
            raise KohateError(f"The rules have no column `phrase`. {_HINT}") from None
        self.name = table.name
        if column := next((name for name in table.columns if name.lower() == "action"), None):
            self.rows = list(zip(table.texts, column_text(table.arrow[column]).to_pylist(), strict=True))
        elif list(table.columns) == ["text"]:
            self.rows = [(phrase, "review") for phrase in table.texts if phrase.strip()]
            log.info(
                f"{self.name} has no actions, so each of its {len(self.rows):,} lines is a `review` rule."
            )
        else:
            raise KohateError(f"{self.name} has no column `action`. {_HINT}")

    @staticmethod
    def check(phrase: str) -> None:
        if phrase.lstrip().startswith('"') and phrase.count('"') == 1:
            raise KohateError(f"The quote in {phrase[:60]!r} does not close. Close it, or delete it.")
        if _WITH_ACTION.search(phrase):
            raise KohateError(f"{phrase[:60]!r} has an action as part of its phrase. {_HINT}")
        # `echo` adds UTF-8 to a file that Excel saved as CP949. Real CP949 never reads as Hangul in UTF-8.
        with suppress(UnicodeError):
            if re.search("[가-힣]", meant := phrase.encode("cp949").decode()):
                raise KohateError(f"{meant[:60]!r} is in UTF-8, and the file in CP949. Save it all as UTF-8.")

    def place(self, row: int) -> str:
        """Where `rows[row]` is, for a message. A table keeps no line numbers, so the line is looked for."""
        path, number = self._path, None
        if path and path.is_file() and format_of(path) in ("csv", "tsv", "txt", "jsonl"):
            lines = enumerate(InputFile(path, self.name, self._settings).lines(), 1)
            for phrase, action in self.rows[: row + 1]:
                mark = phrase.strip() or action
                number = next((number for number, line in lines if mark in line), None)
        return f"{self.name}, line {number}" if number else f"{self.name}, rule {row + 1}"
