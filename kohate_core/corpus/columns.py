"""Columns are chosen by name, never by position."""

from collections.abc import Sequence

from kohate_core.corpus import limits
from kohate_core.corpus.settings import DataSettings
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key, nfc

# A name from the second list counts only where the file has none from the first.
TEXT_NAMES = (
    ("text", "comments", "document", "sentences", "문장", "댓글"),
    ("comment", "sentence", "texts", "content", "comment_text", "텍스트", "댓글내용", "내용"),
)
LABEL_NAMES = (("label", "라벨"), ("labels", "레이블"))
NO_HEADER = "If the file has no header row, name each of its columns, as in --set data.columns=id,text,label."


class MissingColumnError(KohateError):
    """No column has the name that was asked for, or a usual one."""


def known_names(settings: DataSettings) -> set[str]:
    """The names by which a header row is recognised, as keys."""
    usual = [name for rank in TEXT_NAMES + LABEL_NAMES for name in rank]
    return {duplicate_key(name) for name in [*usual, settings.text_column or "", *settings.label_column]} - {
        ""
    }


def listing(names: Sequence[str], most: int = 30) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def find_column(columns: Sequence[str], ranks: Sequence[Sequence[str]], source: str, flag: str) -> str | None:
    """The one column with a name of the best rank present. Case, spacing and Unicode form are ignored."""
    for rank in ranks:
        if len(rank) == 1 and rank[0] in columns:
            return rank[0]
        keys = set(map(duplicate_key, rank))
        found = [column for column in columns if duplicate_key(column) in keys]
        if len(found) > 1:
            raise KohateError(f"{source} has the columns {listing(found)}. Choose one with {flag} NAME.")
        if found:
            return found[0]
    return None


def find_text_column(columns: Sequence[str], settings: DataSettings, source: str) -> str:
    asked = settings.text_column
    if not asked and {"id", "text", "Comments"} <= set(columns):
        return "text"  # In doccano's exports, the second holds the annotators' notes.
    if found := find_column(columns, [[asked]] if asked else TEXT_NAMES, source, "--text-column"):
        return found
    fault = f"no column '{asked}'" if asked else f"no column with a usual name ({', '.join(TEXT_NAMES[0])})"
    raise MissingColumnError(
        f"{source} has {fault}. Its columns are {listing(columns)}. Name the one that holds the comments "
        f"with --text-column NAME. {NO_HEADER}"
    )


def column_names(header: Sequence[str], settings: DataSettings, source: str) -> list[str]:
    """A header's cells as distinct names. A repeated name is numbered, unless it is one that is read."""
    if len(header) > limits.COLUMNS:
        raise KohateError(
            f"{source} has {len(header):,} columns, and the limit is {limits.COLUMNS:,}. "
            "Put each comment in a row of its own, and delete the columns that are not needed."
        )
    known = known_names(settings)
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = nfc(cell).strip().strip("\ufeff") or f"column_{position}"
        if name in names and duplicate_key(name) in known:
            raise KohateError(f"{source} has two columns named '{name}'. Rename or delete one.")
        while name in names:
            name = f"{name}_{position}"
        names.append(name)
    return names
