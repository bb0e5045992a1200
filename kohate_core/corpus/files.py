"""A file's format, its bytes and its lines."""

import codecs
import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, cast, get_args

from kohate_core.corpus import limits
from kohate_core.corpus.settings import DataSettings, Format, InputFormat
from kohate_core.errors import KohateError

FORMATS = get_args(Format)
INPUT_FORMATS = get_args(InputFormat)
SAMPLE_BYTES = 4_000_000
ENCODINGS = ["utf_8", "cp949", "utf_16"]


def format_of(path: Path) -> InputFormat | None:
    extension = path.name.lower().removesuffix(".gz").rpartition(".")[2].replace("ndjson", "jsonl")
    return cast(InputFormat, extension) if extension in INPUT_FORMATS and "." in path.name else None


def extensions(formats: tuple[str, ...]) -> str:
    return ", ".join(f".{name}" for name in formats)


@dataclass
class InputFile:
    path: Path
    name: str
    settings: DataSettings
    skipped_rows: int = 0

    @cached_property
    def gzipped(self) -> bool:
        with self.path.open("rb") as stream:
            return stream.read(2) == b"\x1f\x8b"

    def open(self) -> BinaryIO:
        return cast(BinaryIO, gzip.open(self.path)) if self.gzipped else self.path.open("rb")

    def fault(self, line: int, message: str) -> KohateError:
        return KohateError(f"{self.name}, line {line}: {message}")

    @cached_property
    def has_utf8_mark(self) -> bool:
        with self.open() as stream:
            return stream.read(3) == b"\xef\xbb\xbf"

    @cached_property
    def encoding(self) -> str:
        if self.settings.encoding:
            return self.settings.encoding
        from charset_normalizer import from_bytes

        with self.open() as stream:
            # Ending at a line's end cuts no character in half.
            head = stream.read(SAMPLE_BYTES) + stream.readline(SAMPLE_BYTES)
            head += stream.read(len(head) % 2 if head.startswith(codecs.BOM_UTF16_LE) else 0)
        # The library's default threshold takes real comments for garbled text. And a short UTF-8 file can be
        # valid CP949 too, so UTF-8 is preferred.
        matches = from_bytes(head, threshold=float("inf"), cp_isolation=ENCODINGS, preemptive_behaviour=False)
        return min((match.encoding for match in matches), key=ENCODINGS.index, default="utf_8")

    def text(self, newline: str = "") -> io.TextIOWrapper:
        """Undecodable bytes become lone surrogates, which lets a message name their line."""
        return io.TextIOWrapper(self.open(), self.encoding, "surrogateescape", newline=newline)

    @cached_property
    def _newline(self) -> str:
        """A lone CR ends lines in files from old Macs. In any other file it is part of a comment."""
        with self.text() as stream:
            first, more = stream.readline(limits.LINE_CHARACTERS), stream.read(10_000)
        return (
            ""
            if first.endswith("\r") and 4 * (more.count("\r") - more.count("\r\n")) >= more.count("\n")
            else "\n"
        )

    def lines(self) -> Iterator[str]:
        """Lines with their endings. U+2028 and U+0085 are text, and end no line."""
        with self.text(self._newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, limits.LINE_CHARACTERS + 1), ""), 1):
                if len(line) > limits.LINE_CHARACTERS:
                    raise self.fault(
                        number,
                        f"the line is too long (the limit is {limits.TEXT_CHARACTERS:,} characters for a "
                        f"text and {limits.LINE_CHARACTERS:,} for a line). Put one comment on each line.",
                    )
                if "\0" in line:
                    raise self.fault(
                        number,
                        f"{line[:40]!r} holds a NUL byte, as binary files do. If this is text, delete the "
                        "NUL bytes, or pass --encoding utf-16-le for UTF-16 with no byte-order mark.",
                    )
                if not is_unicode(line):
                    raise self.fault(
                        number,
                        f"{line[:40]!r} is not {self.encoding} text: the file is binary, damaged or in "
                        "another encoding. Save it as UTF-8, or name its encoding with --encoding.",
                    )
                yield line.removeprefix("\ufeff") if number == 1 else line


def is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
