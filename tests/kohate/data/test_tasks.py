import csv

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kohate.config import resolve
from kohate.data import tasks
from kohate.data.catalogue import DATA_SETS, locate
from kohate.data.inputs import Files
from kohate.data.open_sets import Row
from kohate.data.overlap import overlapping
from kohate.data.splits import split
from kohate.data.tasks import load_task, open_source
from kohate_core.corpus import DataSettings, read_labels, read_table
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key
from tests.support import COMMENTS

DEFAULT = DataSettings()
NEEDED = {name: list(data_set.files)[:2] for name, data_set in DATA_SETS.items()} | {
    "kmhas": ["data/kmhas_valid.txt"]
}


def save(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding=encoding)
    return path


def test_a_missing_part_matters_only_when_it_is_used(data_folder):
    save(data_folder / "kmhas/data/kmhas_valid.txt", 'document\tlabel\n"""가"" 나"\t8\n다\t2,3\n')
    task = load_task("kmhas")
    assert task.test.arrow.to_pydict() == {"text": ['"가" 나', "다"], "label": ["clean", "bad"]}
    with pytest.raises(KohateError, match="kohate data fetch kmhas"):
        open_source("kmhas", DEFAULT, "train")


def test_nsmc_is_raw_text(data_folder):
    save(data_folder / "nsmc/ratings.txt", "id\tdocument\tlabel\n1\t재밌다\t1\n")
    (table,) = open_source("nsmc", DEFAULT, "unlabeled")
    assert table.arrow.to_pydict() == {"text": ["재밌다"]}
    with pytest.raises(KohateError, match="--unlabeled"):
        open_source("nsmc", DEFAULT, "train")


def test_a_file_wins_over_a_task_but_a_folder_does_not(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(data_folder / "mr/data/rt-polarity.all", "0 cliché . \n1 fun\x85 . \n", "latin-1")
    (tmp_path / "mr").mkdir()
    (table,) = open_source("mr", DEFAULT, "train")
    assert table.arrow.to_pydict() == {"text": ["cliché .", "fun\x85 ."], "label": ["negative", "positive"]}
    assert open_source("mr", DEFAULT, "test") == []
    save(tmp_path / "beep", "내 파일\n")
    assert list(open_source("beep", DataSettings(input_format="txt"), "train")[0].texts) == ["내 파일"]


def test_an_unlabeled_export_need_not_share_the_text_column(tmp_path):
    path, settings = save(tmp_path / "a.csv", "id,댓글,작성일\n1,가,2024\n"), DataSettings(text_column="body")
    assert list(open_source(path, settings, "unlabeled")[0].texts) == ["가"]
    with pytest.raises(KohateError, match="no column 'body'"):
        open_source(path, settings, "train")


def real_task(name, *sets):
    if not all(locate(part, file) for part in sets or [name] for file in NEEDED[part]):
        pytest.skip(f"needs `kohate data fetch {name}`")
    return load_task(name)


@pytest.mark.parametrize(
    ("name", "part", "rows", "classes", "clean"),
    [
        ("beep", "train", 7896, 3, "none"),
        ("beep", "test", 471, 3, "none"),
        ("badclean", "test", 4208, 2, "clean"),
        ("unsmile", "train", 15003, 10, "clean"),
        ("kmhas", "test", 8776, 2, "clean"),
        ("kmhas-split", "train", 4776, 2, "clean"),
        ("kmhas-split", "test", 4000, 2, "clean"),
        ("unsmile-binary", "test", 3737, 2, "clean"),
        ("mr", "train", 10662, 2, None),
    ],
)
def test_public_sets_are_read_whole(name, part, rows, classes, clean):
    task = real_task(name, *(["beep", "unsmile"] if name == "badclean" else [name.partition("-")[0]]))
    labelled = read_labels(getattr(task, part), DEFAULT)
    assert (len(labelled), len(labelled.space.names), labelled.space.clean) == (rows, classes, clean)
    assert labelled.space.multi_label == (name == "unsmile")


@pytest.mark.parametrize(
    ("name", "part", "file"),
    [("beep", "train", "labeled/train.tsv"), ("kmhas", "test", "data/kmhas_valid.txt")],
)
def test_their_quoting_is_removed(name, part, file):
    table = getattr(real_task(name), part)
    with locate(name, file).open(encoding="utf-8", newline="") as stream:
        assert list(table.texts) == [row[0] for row in csv.reader(stream, delimiter="\t")][1:]


def test_the_kodoli_split_is_fixed_and_shares_no_text():
    task = real_task("kodoli")
    assert (len(task.train), len(task.test)) == (30924, 7601)
    assert set(map(duplicate_key, task.train.texts)).isdisjoint(map(duplicate_key, task.test.texts))


PIECES = st.lists(st.sampled_from(["가나다라마", "바사아자차", "카", " ", "!", "a", "A"]), max_size=5).map(
    "".join
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(PIECES, max_size=6), st.lists(PIECES, max_size=6))
def test_overlap_is_an_equal_text_or_ten_syllables_in_a_row(texts, others):
    def copied(text, other):
        ours, theirs = ("".join(c for c in each if "가" <= c <= "힣") for each in (text, other))
        shares = any(ours[start : start + 10] in theirs for start in range(len(ours) - 9))
        return shares or text.replace(" ", "").lower() == other.replace(" ", "").lower()

    assert overlapping(texts, others).tolist() == [any(copied(t, o) for o in others) for t in texts]


def test_twitch_drops_what_the_open_sets_hold_and_splits_the_rest(data_folder, monkeypatch):
    own = [f"채팅 {number}" for number in range(500)]
    rows = "".join(f"{text}\t{len(text) % 2}\n" for text in [*own, "ㅋㅋ", "헐 일이삼사오 육칠팔구십"])
    save(data_folder / "twitch/ElectraBERT-base/data/train.tsv", f"text\tlabel\n{rows}")
    monkeypatch.setattr(
        tasks, "READERS", {"one": lambda: [Row("ㅋㅋ", {}), Row("일이삼사오육칠팔구십!", {})]}
    )
    task = load_task("twitch")
    found = task.train.arrow.to_pylist() + task.test.arrow.to_pylist()
    assert sorted((row["text"], row["label"]) for row in found) == sorted(
        (text, "bad" if len(text) % 2 else "clean") for text in own
    )
    assert 270 < len(task.train) < 330


def test_a_tasks_own_raw_comments_are_trained_on_but_are_not_its_traffic(monkeypatch):
    def table(texts):
        return read_table(pa.table({"text": texts}), DataSettings())

    rows = [(text, ("bad", "clean")[number % 2]) for number, text in enumerate(COMMENTS[:100])]
    task = tasks.Task("beep", lambda part: rows, lambda: [table(COMMENTS[100:200])], has_test=False)
    monkeypatch.setattr(tasks, "load_task", lambda name: task)
    config = resolve({"settings": {"train.labels_per_class": 10}})
    splits = split(Files.read(config.data, "beep", [COMMENTS[200:300]], None, None), config)
    assert set(COMMENTS[100:300]) < set(splits.pool)
    assert set(splits.traffic) == set(splits.pool) - set(COMMENTS[100:200])
