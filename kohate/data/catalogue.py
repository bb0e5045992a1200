"""The public data sets: where they come from, who made them, and where they are kept."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DataSet:
    repository: str
    commit: str
    files: tuple[str, ...]
    credit: str
    licence: str


BEEP_UNLABELED = tuple(f"unlabeled/unlabeled_comments_{part}.txt" for part in range(1, 6))

DATA_SETS = {
    "beep": DataSet(
        "kocohub/korean-hate-speech",
        "f8d05dce2b22007bb149e5139c0060c68ad8f94b",
        ("labeled/train.tsv", "labeled/dev.tsv", "test.no_label.tsv", *BEEP_UNLABELED),
        "BEEP! (Moon, Cho and Lee, 2020)",
        "CC BY-SA 4.0",
    ),
    "unsmile": DataSet(
        "smilegate-ai/korean_unsmile_dataset",
        "569ab5f495e046911898805d3bee92469988dcd9",
        ("unsmile_train_v1.0.tsv", "unsmile_valid_v1.0.tsv"),
        "Korean UnSmile (Smilegate AI)",
        "CC BY-NC-ND 4.0: no commercial use, and no sharing of augmented copies",
    ),
    "kmhas": DataSet(
        "adlnlp/K-MHaS",
        "ec7a7e775d650b825872f6f538fc717822cdfc1a",
        ("data/kmhas_train.txt", "data/kmhas_valid.txt", "data/kmhas_test.txt"),
        "K-MHaS (Lee et al., 2022)",
        "none stated in the repository",
    ),
    "kodoli": DataSet(
        "cardy20/KODOLI",
        "1f552f2205232260eb989ad6464a9c4090e2406f",
        ("data/kodoli.csv",),
        "KODOLI",
        "CC BY-SA 4.0",
    ),
    "nsmc": DataSet(
        "e9t/nsmc",
        "cc0670e872d4ac27bfe36c87456783004b39ef6c",
        ("ratings.txt",),
        "Naver sentiment movie corpus",
        "CC0",
    ),
    "mr": DataSet(
        "harvardnlp/sent-conv-torch",
        "d61ded09c99c0199d8c5bca946cd65864de2b296",
        ("data/rt-polarity.all",),
        "Movie reviews (Pang and Lee, 2005)",
        "research use",
    ),
}

COMBINED = {"badclean": ("beep", "unsmile")}
"""Tasks that are made of several sets."""


def data_folders() -> list[Path]:
    """Where sets are looked for, in order. The cache completes a read-only KOHATE_DATA."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kohate" / "data"
    named = os.environ.get("KOHATE_DATA")
    return [Path(named).expanduser(), cache] if named else [cache]


def locate(name: str, file: str) -> Path | None:
    return next((path for folder in data_folders() if (path := folder / name / file).is_file()), None)
