import gzip
import os
import subprocess
import sys

import pytest

from kohate_core.corpus import files
from kohate_core.errors import KohateError

CLEAN = [{"text": "똠양꿍 맛집", "label": "clean"}, {"text": "별로, 진짜", "label": "bad"}]


def pairs(table):
    return list(zip(table.texts, table.arrow["label"].to_pylist(), strict=True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\r\n똠양꿍 맛집,clean\r\n"별로, 진짜",bad\r\n'),
        ("a.txt", "text\tlabel\r\n똠양꿍 맛집\tclean\r\n별로, 진짜\tbad\r\n"),
        ("a.jsonl", '{"text":"똠양꿍 맛집","label":"clean"}\r\n{"text":"별로, 진짜","label":"bad"}\r\n'),
    ],
)
def test_usual_encodings_need_no_flag(read, name, content, encoding):
    assert read(name, content.encode(encoding)).arrow.to_pylist() == CLEAN
    assert read(f"{name}.gz", gzip.compress(content.encode(encoding))).arrow.to_pylist() == CLEAN


def test_a_pipe_in_the_c_locale():
    script = (
        "import sys; from kohate_core.corpus import *; settings = DataSettings(output_format='txt');"
        "write_table('-', [read_table('-', settings).arrow], settings);"
        "assert not {'datasets', 'torch'} & set(sys.modules)"
    )
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    piped = "똠양꿍 맛집\r\n".encode("cp949")
    output = subprocess.check_output([sys.executable, "-c", script], input=piped, env=environment)
    assert output.decode() == "똠양꿍 맛집\n"


@pytest.mark.parametrize("text", ["최고최고~", "좋음 ^^", "charset=cp949 라고"])
def test_short_utf8_is_not_taken_for_cp949(read, text):
    assert list(read("a.txt", f"{text}\n").texts) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "cp949", "utf-16-le", "utf-16-be"])
def test_the_encoding_sample_never_ends_inside_a_character(read, monkeypatch, encoding):
    text = "a똠양꿍" if encoding == "cp949" else "a똠😊"
    content = ("\ufeff" * ("16" in encoding) + f"{text}\n" * 30).encode(encoding)
    for size in range(60, 76):
        monkeypatch.setattr(files, "SAMPLE_BYTES", size)
        assert list(read("a.txt", content).texts) == [text] * 30


def test_a_wrong_encoding_names_the_line(read):
    with pytest.raises(KohateError, match=r"line 2.*--encoding"):
        read("a.txt", "ok\n맛집\n".encode("cp949"), encoding="utf-8")


@pytest.mark.parametrize(
    "texts",
    [
        ['"진짜 별로다', "그냥 그래", '좋다" 하더라'],
        ['"명작" 이라며', '"명작"'],
        ['"진짜 별로다', "그냥 그래", '좋다"'],
        ['"끝나지 않는', "따옴표"],
    ],
)
def test_quotes_in_unquoted_tsv_are_text(read, texts):
    rows = [(text, str(index)) for index, text in enumerate(texts)]
    assert pairs(read("a.tsv", "text\tlabel\n" + "".join(f"{a}\t{b}\n" for a, b in rows))) == rows


def test_quoted_tsv_is_unquoted_even_beside_a_typed_row(read):
    content = 'text\tlabel\n"""명작"" 이라며"\t1\n"두\n줄"\t0\n"손으로" 쓴 줄\t1\n'
    assert pairs(read("a.tsv", content)) == [('"명작" 이라며', "1"), ("두\n줄", "0"), ('"손으로" 쓴 줄', "1")]


def test_an_unclosed_quote_in_csv_names_its_line(read):
    with pytest.raises(KohateError, match=r"line 4.*quote"):
        read("a.csv", 'text,label\n"두\n줄",1\n"열린,1\n다음,0\n')


def test_every_line_of_plain_text_is_one_row(read):
    texts = ["댓글, 참 많네", "", "  ", "NA", "null", "007", "가\u2028나\x85다\x0c라", '"따옴표\t탭']
    assert list(read("a.txt", "\n".join(texts) + "\n").texts) == texts


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        ("text;label\n똠양꿍 맛집;clean\n별로, 진짜;bad", 0),
        ("sep=;\ntext;label\n똠양꿍 맛집;clean\n별로, 진짜;bad\n", 1),
        ('댓글\n\n3월 모음,\ntext,label\n똠양꿍 맛집,clean\n"별로, 진짜",bad\n', 3),
        ('text,label\n,\n똠양꿍 맛집,clean\n\n  \n"별로, 진짜",bad\n,\n', 4),
        (' text , label \r똠양꿍 맛집,clean\r"별로, 진짜",bad\r', 0),
        ('text, label\n똠양꿍 맛집, clean\n"별로, 진짜", "bad"\n', 0),
        (',text,label,,\n,똠양꿍 맛집,clean,,\n,"별로, 진짜",bad,,\n', 0),
        ('text,label\n똠양꿍 맛집,clean,\n"별로, 진짜",bad,\n', 0),
        ('text,label\n똠양꿍 맛집,clean\ntext,label\n"별로, 진짜",bad\n', 1),
    ],
)
def test_untidy_files_give_the_clean_result(read, content, skipped):
    table = read("a.csv", content)
    assert (table.arrow.to_pylist(), table.skipped_rows) == (CLEAN, skipped)


@pytest.mark.parametrize("header", ["id, Text ,date", "id,댓글,작성일", "id,댓글 내용,id", "내용,문장,"])
def test_usual_text_columns_need_no_flag(read, header):
    assert list(read("a.csv", f"{header}\n1,007,2024\n").texts) == ["007"]


def test_columns_are_never_guessed(read):
    content = "label,title,body\n1,제목,본문\n"
    with pytest.raises(KohateError, match=r"'label', 'title', 'body'.*--text-column"):
        read("a.csv", content)
    assert list(read("a.csv", content, text_column="Body").texts) == ["본문"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,comments\n가,3\n", "'text', 'comments'.*--text-column"),
        ("text,label,label\n가,1,0\n", "two columns named 'label'"),
        ("첫 댓글\n둘째 댓글\n", "data.columns"),
        ('text,label\n"두\n줄",1\n안녕, 하세요,1\n', "line 4: the row has 3 cells"),
        ("text,label\n안녕, 하세요,\n가,1\n", "line 2: the row has 3 cells"),
    ],
)
def test_ambiguous_files_are_refused(read, content, message):
    with pytest.raises(KohateError, match=message):
        read("a.csv", content)


def test_other_programs_apostrophes_are_text(read):
    assert list(read("a.csv", "\ufefftext\n'-' 그렇군\n").texts) == ["'-' 그렇군"]
    assert list(read("a.csv", "text\n'=1\n").texts) == ["'=1"]


def test_jsonl_keeps_types_and_late_keys(read):
    content = '{"id": 1, "text": 7, "tag": 1}\n\n' * 5000 + '{"text": "007", "tag": "a", "late": ["x"]}\n'
    table = read("a.jsonl", content)
    assert table.arrow.take([0, 5000]).to_pylist() == [
        {"id": 1, "text": "7", "tag": "1", "late": None},
        {"id": None, "text": "007", "tag": "a", "late": ["x"]},
    ]
    assert table.skipped_rows == 5000


@pytest.mark.parametrize("line", ['{"text": "가"', "[1]", '{"text": "\\ud83d"}'])
def test_bad_jsonl_names_the_line(read, line):
    with pytest.raises(KohateError, match="line 2"):
        read("a.jsonl", f'{{"text": "\\ud83d\\ude0a"}}\n{line}\n')


@pytest.mark.parametrize("extension", files.INPUT_FORMATS)
def test_empty_binary_and_truncated_files(read, extension):
    with pytest.raises(KohateError, match="is empty"):
        read(f"a.{extension}", b"")
    for binary in (bytes(range(256)) * 40, bytes(999)):
        with pytest.raises(KohateError, match=r"binary|damaged|not a readable"):
            read(f"a.{extension}", binary)
    with pytest.raises(KohateError, match="cut short"):
        read(f"a.{extension}.gz", gzip.compress(b"text\n" * 999)[:-12])


@pytest.mark.parametrize("characters", [100_001, 1_000_000, 17_000_000])
def test_an_endless_line(read, characters):
    with pytest.raises(KohateError, match="limit is 100,000"):
        read("a.txt", "가" * characters)


def test_the_longest_text_is_read(read):
    assert read("a.csv", f'text\n"{"가" * 100_000}"\n').texts.lengths().tolist() == [100_000]
