"""Any damaged file gives rows or a message, and never a traceback."""

import gzip
import io
import json
import zipfile
from pathlib import Path
from random import Random

import pyarrow as pa
import pytest
from pyarrow import parquet

from kohate_core.corpus import DataSettings, read_labels, write_table
from kohate_core.errors import KohateError

FILES_OF_EACH_FORMAT = 150
ROWS = [
    {"id": row, "text": text, "label": label}
    for row, (text, label) in enumerate(
        [("똠양꿍 맛집", ["clean"]), ('A/S "최악", 1점', ["bad", "spam"]), ("둘\n줄 🫠", []), ("=1", ["bad"])]
    )
]
JUNK = [*(bytes([byte]) for byte in b'\0\xff\r\n\t",;|[]{}<>&-9'), b"\\ud83d", b"null", b"1e999", b"9" * 30]


def intact(extension, folder):
    if extension == "json":
        return json.dumps(ROWS).encode()
    if extension == "xls":
        return Path(__file__).with_name("comments.xls").read_bytes()
    if extension == "parquet":
        # With no compression, damage reaches the strings themselves.
        parquet.write_table(pa.Table.from_pylist(ROWS), folder / "intact.parquet", compression="none")
        return (folder / "intact.parquet").read_bytes()
    write_table(folder / f"intact.{extension}", [pa.Table.from_pylist(ROWS)], DataSettings())
    return (folder / f"intact.{extension}").read_bytes()


def damaged(content, random):
    for _ in range(random.randint(1, 3)):
        at, junk = random.randrange(len(content) + 1), random.choice([*JUNK, random.randbytes(2)])
        rest = content[at:]
        endings = [b"", rest[random.randint(1, 9) :], junk + rest, junk + rest[len(junk) :], rest + rest]
        content = content[:at] + random.choices(endings, [1, 2, 3, 8, 1])[0]
    return content


def damaged_inside(content, random):
    """A checksum would catch most damage to an archive before its content is read."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(packed, "w") as archive:
        victim = random.choice([name for name in source.namelist() if "sheet" in name or "book" in name])
        for name in source.namelist():
            archive.writestr(
                name, damaged(source.read(name), random) if name == victim else source.read(name)
            )
    return packed.getvalue()


@pytest.mark.parametrize(
    "extension", ["txt", "csv", "tsv", "jsonl", "json", "parquet", "xlsx", "xls", "csv.gz"]
)
def test_a_damaged_file_gives_rows_or_a_message(read, tmp_path, extension):
    content, refused = intact(extension, tmp_path), 0
    assert len(read_labels(read(f"a.{extension}", content), DataSettings())) >= 2
    for seed in range(FILES_OF_EACH_FORMAT):
        random = Random(seed)
        if extension == "xlsx" and seed % 2:
            broken = damaged_inside(content, random)
        elif extension == "csv.gz" and seed % 2:
            broken = gzip.compress(damaged(gzip.decompress(content).decode().encode("utf-16"), random))
        else:
            broken = damaged(content, random)
        try:
            table = read(f"a.{extension}", broken)
            assert len(list(table.texts)) == len(table.arrow.to_pylist()) and table.digest
            read_labels(table, DataSettings())
        except KohateError:
            refused += 1
    assert 0 < refused < FILES_OF_EACH_FORMAT
