"""The public data sets: where they come from, who made them, and where they are kept."""

import os
from dataclasses import dataclass
from pathlib import Path

from kohate_core.errors import KohateError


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
    "curse": DataSet(
        "2runo/Curse-detection-data",
        "ff241621e103b6f220d30de324d0d07987887308",
        ("dataset.txt",),
        "Curse detection data (2runo)",
        "MIT",
    ),
    "zizun": DataSet(
        "ZIZUN/korean-malicious-comments-dataset",
        "50b92f50e89bb594db5c9ecafea8d48c1dd5b943",
        ("Dataset.csv",),
        "Korean malicious comments (ZIZUN)",
        "MIT",
    ),
    "kosbi": DataSet(
        "naver-ai/korean-safety-benchmarks",
        "e32837cd19c45564ab00083fbb2a4b89ecdf83f3",
        ("data/KoSBi/kosbi_valid.json", "data/KoSBi/kosbi_test.json"),
        "KoSBi (Lee et al., 2023)",
        "MIT",
    ),
    "kote": DataSet(
        "searle-j/KOTE",
        "cafd2c3f54a6f4b25ac74eaa02a2e76c3ef8c977",
        ("val.tsv", "test.tsv"),
        "KOTE (Jeon, Lee and Kim)",
        "MIT",
    ),
    "chatbot": DataSet(
        "songys/Chatbot_data",
        "4cf20d13fc46f5037fd1c531cd566e2dd9f72974",
        ("ChatbotData.csv",),
        "Chatbot data (songys)",
        "MIT",
    ),
    "kocasm": DataSet(
        "SpellOnYou/korean-sarcasm",
        "286aaf8acbe0df0cadd6e2c6635d507ca6ddc9d7",
        ("data/jiwon/train.csv",),
        "Kocasm (SpellOnYou)",
        "MIT",
    ),
    "3i4k": DataSet(
        "warnikchow/3i4k",
        "cfa90c15f808becafca2d8ef8649b8b71f6bbe71",
        ("data/fci.txt",),
        "3i4K (Cho et al.)",
        "CC BY-SA 4.0",
    ),
    "twitch": DataSet(
        "boostcampaitech2/final-project-level3-nlp-10",
        "511d5dcc430682a1f411c30269e55844a6473482",
        ("ElectraBERT-base/data/train.tsv",),
        "Chat lines and comments (boostcampaitech2)",
        "none stated in the repository",
    ),
    "kold_spans": DataSet(
        "inistory/gyeongsang-do-hate-speech-dataset",
        "72d11591e0125e30d62c38ca34ded6052d63e5be",
        ("experiment/gs_kold_valid.json",),
        "Offending spans of KOLD (Jeong et al., 2022)",
        "none stated in the repository",
    ),
    "ag_news": DataSet(
        "mhjabreel/CharCnn_Keras",
        "555590db4219b1243abb1918effd6a7425a2d75f",
        ("data/ag_news_csv/test.csv", "data/ag_news_csv/classes.txt"),
        "AG News (Zhang, Zhao and LeCun, 2015)",
        "non-commercial use",
    ),
    "tweeteval": DataSet(
        "cardiffnlp/tweeteval",
        "4fbd22cd78421f05b1ecdb4fc5725bc7a7bd8f66",
        (
            "datasets/offensive/mapping.txt",
            "datasets/offensive/train_text.txt",
            "datasets/offensive/train_labels.txt",
            "datasets/offensive/test_text.txt",
            "datasets/offensive/test_labels.txt",
        ),
        "Offensive tweets of TweetEval (Zampieri et al., 2019)",
        "see the repository's README",
    ),
}

OPEN_SETS = ("beep", "kodoli", "nsmc", "curse", "zizun", "kosbi", "kote", "chatbot", "kocasm", "3i4k")
"""Their licences allow commercial use, so they are the only sets that the starter may learn from."""

COMBINED = {
    "open": OPEN_SETS,
    "badclean": ("beep", "unsmile"),
    "unsmile-binary": ("unsmile",),
    "kmhas-split": ("kmhas",),
}
"""Other names that `fetch` takes, with the sets that each stands for."""


def data_folders() -> list[Path]:
    """Where sets are looked for, in order. The cache completes a read-only KOHATE_DATA."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kohate" / "data"
    named = os.environ.get("KOHATE_DATA")
    return [Path(named).expanduser(), cache] if named else [cache]


def locate(name: str, file: str) -> Path | None:
    return next((path for folder in data_folders() if (path := folder / name / file).is_file()), None)


def require(name: str, file: str) -> Path:
    """The path of a set's file, or an error that says how to fetch it."""
    if (path := locate(name, file)) is None:
        raise KohateError(f"{name}/{file} is not in {data_folders()[0]}. Run `kohate data fetch {name}`.")
    return path
