import json

import pytest

from kohate_core.corpus import DataSettings, read_table
from kohate_core.errors import KohateError

COMMENTS = [{"id": 1, "message": {"body": "안녕"}}, {"id": 2, "message": None}, {"message.body": "잘 가"}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.json", json.dumps({"streamer": {"id": 1}, "comments": COMMENTS})),
        ("chat.jsonl", "\n".join(map(json.dumps, COMMENTS))),
    ],
)
def test_a_dotted_name_reads_a_nested_field(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert list(read_table(tmp_path / name, DataSettings(text_column="message.body")).texts) == [
        "안녕",
        "",
        "잘 가",
    ]
    with pytest.raises(KohateError, match=r"no column 'message\.text'"):
        read_table(tmp_path / name, DataSettings(text_column="message.text"))
