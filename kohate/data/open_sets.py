"""The text and labels of the sets whose licences let the starter learn from them."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kohate.data.catalogue import BEEP_UNLABELED, locate, require
from kohate_core.corpus import DataSettings, Table, read_table

# KOTE's emotions that say something of abuse, by their number in that set.
KOTE_EMOTIONS = {"anger": "6", "contempt": "20", "disgust": "21", "hatred": "31"}


class Row(NamedTuple):
    text: str
    labels: dict[str, float]
    """Only the questions that this row's set answers. Each set has its own, since they differ in meaning."""


def read_file(name: str, file: str, encoding: str = "utf-8") -> Table:
    return read_table(require(name, file), DataSettings(encoding=encoding, input_format="txt"))


def _lines(name: str, file: str) -> list[str]:
    return require(name, file).read_text(encoding="utf-8-sig").rstrip("\n").split("\n")


def _records(name: str, file: str, delimiter: str = ",") -> list[dict[str, str]]:
    with require(name, file).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, delimiter=delimiter))


def kosbi(part: str) -> list[dict[str, str]]:
    return json.loads(require("kosbi", f"data/KoSBi/kosbi_{part}.json").read_text(encoding="utf-8"))


def beep_unlabeled() -> list[Table]:
    return [read_file("beep", file) for file in BEEP_UNLABELED if locate("beep", file)]


def nsmc_reviews() -> list[Table]:
    table = read_file("nsmc", "reviews.txt.gz" if locate("nsmc", "reviews.txt.gz") else "ratings.txt")
    return [Table(table.name, table.arrow.select([table.text_column]).rename_columns(["text"]), "text")]


def _beep() -> Iterator[Row]:
    for row in _records("beep", "labeled/train.tsv", "\t"):
        labels = {
            "beep_offensive": row["hate"] != "none",
            "beep_hate": row["hate"] == "hate",
            "beep_bias": row["bias"] != "none",
            "beep_gender_bias": row["contain_gender_bias"] == "True",
        }
        yield Row(row["comments"], {name: float(value) for name, value in labels.items()})


def _beep_raw() -> Iterator[Row]:
    yield from (Row(row["comments"], {}) for row in _records("beep", "test.no_label.tsv", "\t"))
    yield from (Row(text, {}) for table in beep_unlabeled() for text in table.texts)


def _kodoli() -> Iterator[Row]:
    for row in _records("kodoli", "data/kodoli.csv"):
        labels = {
            "kodoli_likely_offensive": row["offensiveness"] != "NOT",
            "kodoli_offensive": row["offensiveness"] == "OFFEN",
            "kodoli_swearing": row["abuse"] != "NON",
            "kodoli_negative": row["sentiment"] == "NEG",
        }
        yield Row(row["sentences"], {name: float(value) for name, value in labels.items()})


def _curse() -> Iterator[Row]:
    for text, _, label in (line.rpartition("|") for line in _lines("curse", "dataset.txt")):
        yield Row(text, {"curse_swearing": float(label)})


def _zizun() -> Iterator[Row]:
    for text, _, label in (line.rpartition("\t") for line in _lines("zizun", "Dataset.csv")):
        if label in ("0", "1"):
            yield Row(text, {"zizun_malicious": float(label == "0")})


def _kosbi() -> Iterator[Row]:
    for row in kosbi("valid"):
        yield Row(row["sentence"], {"kosbi_unsafe": float(row["sentence_label"] == "unsafe")})
        yield Row(row["context"], {"kosbi_unsafe": float(row["context_label"] == "unsafe")})


def _kote() -> Iterator[Row]:
    for _, text, felt in csv.reader(_lines("kote", "val.tsv") + _lines("kote", "test.tsv"), delimiter="\t"):
        yield Row(text, {f"kote_{name}": float(n in felt.split(",")) for name, n in KOTE_EMOTIONS.items()})


def _kocasm() -> Iterator[Row]:
    for row in _records("kocasm", "data/jiwon/train.csv"):
        # The tweets are tokenised, with a space before each mark.
        yield Row(re.sub(r" (?=[.,?!~])", "", row["tokens"].replace("@user", "")), {})


def _chatbot() -> Iterator[Row]:
    return (Row(row[side], {}) for row in _records("chatbot", "ChatbotData.csv") for side in "QA")


def _3i4k() -> Iterator[Row]:
    return (Row(line.partition("\t")[2], {}) for line in _lines("3i4k", "data/fci.txt"))


def _nsmc() -> Iterator[Row]:
    return (Row(text, {}) for table in nsmc_reviews() for text in table.texts)


READERS: dict[str, Callable[[], Iterator[Row]]] = {
    "beep": _beep,
    "kodoli": _kodoli,
    "curse": _curse,
    "zizun": _zizun,
    "kote": _kote,
    "kosbi": _kosbi,
    "beep_unlabeled": _beep_raw,
    "kocasm": _kocasm,
    "chatbot": _chatbot,
    "3i4k": _3i4k,
    "nsmc": _nsmc,
}
