"""A file's format, its bytes and its lines."""

import gzip
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, cast, get_args

from kohate_core.corpus import limits
from kohate_core.corpus.settings import DataSettings, Format
from kohate_core.errors import KohateError

FORMATS = get_args(Format)
EXTENSIONS = ", ".join(f".{name}" for name in FORMATS)
SAMPLE_BYTES = 4_000_000


def format_of(path: Path) -> Format | None:
    extension = path.name.lower().removesuffix(".gz").rpartition(".")[2].replace("ndjson", "jsonl")
    return cast(Format, extension) if extension in FORMATS and "." in path.name else None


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

        # Real comments look like noise to the default threshold.
        matches = from_bytes(
            self._sample(),
            threshold=float("inf"),
            cp_isolation=["utf_8", "cp949", "utf_16"],
            preemptive_behaviour=False,
        )
        if not matches:
            raise KohateError(
                f"{self.name} is not UTF-8, CP949 or UTF-16 text: it is binary, damaged or in another "
                "encoding. Save it as UTF-8, or name its encoding with --encoding."
            )
        # One short UTF-8 comment can be valid CP949 too, and may even score better as such.
        return min(matches, key=lambda match: match.encoding != "utf_8").encoding

    def _sample(self) -> bytes:
        """The file's start, cut at a line's end so that no character is cut in half."""
        with self.open() as stream:
            head = stream.read(SAMPLE_BYTES)
            if not stream.read(1):
                return head
        if (wide := max(head.rfind(b"\n\0"), head.rfind(b"\0\n"))) >= 0:
            return head[: (wide + 2) // 2 * 2]
        if (end := max(head.rfind(b"\n"), head.rfind(b"\r"))) < SAMPLE_BYTES - limits.LINE_CHARACTERS:
            raise self._too_long(head.count(b"\n") + 1)
        return head[:end]

    def _too_long(self, line: int) -> KohateError:
        return self.fault(
            line,
            f"the line is too long (the limit is {limits.TEXT_CHARACTERS:,} characters for a text and "
            f"{limits.LINE_CHARACTERS:,} for a line). Put each comment on a line of its own.",
        )

    def lines(self) -> Iterator[str]:
        """Lines with their endings. Only CR and LF end a line: U+2028 and U+0085 are text."""
        # Undecodable bytes become lone surrogates, which lets the message name their line.
        with io.TextIOWrapper(self.open(), self.encoding, "surrogateescape", newline="") as stream:
            for number, line in enumerate(iter(partial(stream.readline, limits.LINE_CHARACTERS + 1), ""), 1):
                if len(line) > limits.LINE_CHARACTERS:
                    raise self._too_long(number)
                if "\0" in line:
                    raise self.fault(
                        number,
                        f"{line[:40]!r} holds a NUL byte, as binary files do. If this is text, delete the "
                        "NUL bytes, or pass --encoding utf-16-le for UTF-16 with no byte-order mark.",
                    )
                if not is_unicode(line):
                    raise self.fault(
                        number,
                        f"{line[:40]!r} is not {self.encoding} text. "
                        "Save the file as UTF-8, or name its encoding with --encoding.",
                    )
                yield line.removeprefix("\ufeff") if number == 1 else line


def is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
