"""How corpus files are read and written."""

import io
from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from kohate_core.settings import Settings

Format = Literal["txt", "csv", "tsv", "jsonl", "parquet", "xlsx"]
InputFormat = Literal[Format, "json", "xls"]


class DataSettings(Settings):
    text_column: str | None = None
    """The column that holds the comments. Usual names, such as `text` and `댓글`, need no setting."""
    label_column: tuple[str, ...] = ()
    """The column that holds the labels, or several 0/1 columns. `label` and `라벨` need no setting."""
    columns: tuple[str, ...] = ()
    """Names for the columns of a file that has no header, such as `id,text,label`."""
    clean_label: str | None = None
    """The label of harmless text. Usual names, such as `clean` and `정상`, need no setting."""
    multi_label: bool | None = None
    """Whether a label cell such as `a,b` is a list. Unset, it is when a part recurs in another cell."""
    minus_one: Literal["unlabeled", "class"] | None = None
    """What the label `-1` means, in a file that has two or more other labels."""
    encoding: str | None = None
    """The encoding of text files. UTF-8, CP949 and UTF-16 need no setting."""
    sheet: str | None = None
    """The sheet to read, where several sheets of a workbook hold comments."""
    input_format: InputFormat | None = None
    """The format of standard input (unset: txt), and of files whose extension names none."""
    output_format: Format = "jsonl"
    """The format of standard output."""

    @field_validator("label_column", "columns", mode="before")
    @classmethod
    def _split_names(cls, value: Any, info: ValidationInfo) -> Any:
        given = value if isinstance(value, list | tuple) else [] if value is None else [value]
        names = (name.strip() for item in given for name in str(item).split(","))
        return tuple(names if info.field_name == "columns" and value else dict.fromkeys(filter(None, names)))

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding="utf-8" if value is None else value)
        except LookupError:
            raise ValueError(f"'{value}' is not an encoding. Try utf-8, cp949 or utf-16.") from None
        return value
