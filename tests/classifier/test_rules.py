import unicodedata

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifier.decisions.policy import Policy
from kohate import KohateError, Rules
from tests.tiny_filter import keyword_filter


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return keyword_filter(tmp_path_factory.mktemp("keywords"))


def fired(phrases, text):
    return [text[match.start : match.end] for match in Rules(phrases).apply(text).matches]


@pytest.mark.parametrize(
    "typed",
    [
        "쿵쾅이",
        "쿵1쾅이",
        "쿵 쾅 이",
        "ㅋㅜㅇ쾅이",
        "쿵\u200b쾅이",
        "zndzhkddl",
        "쿵쾅11이",
        "쿵쾅🍞이",
        "쿵쾅.이",
        "쿵ㅋ쾅이",
        "쿵\u0336쾅\u0301이",
        "ㅋ\u0336ㅜ\u0336ㅇ쾅이",
        "쿵 * 쾅 * 이",
        "쿵<i></i>쾅이",
        f"&#{ord('쿵')};쾅이",
        unicodedata.normalize("NFD", "쿵쾅이"),
    ],
)
def test_a_rule_sees_through_a_disguise_and_points_at_the_source(typed):
    assert fired({"쿵쾅이": "block"}, f"İ🫠  오늘도 {typed} 왔네") == [typed]


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("시발", "다시 발표", []),
        ("시발", "여섯 시 발 열차", []),
        ("시발", "서울시/발표 자료", []),
        ("시발", "역시1발 남았다, 역시!!발표는 3시~발", []),
        ("시발", "아 시!발놈", ["시!발"]),
        ("뿌꾸빵", "뿌 꾸 빵들아", ["뿌 꾸 빵"]),
        ("뿌꾸빵", "이런뿌꾸.빵들아", ["뿌꾸.빵"]),
        ("뿌꾸빵", "[b=ㅃㅜ꾸빵]", ["ㅃㅜ꾸빵"]),
        ("틀니딱", "틀니 딱 맞네", []),
        ("뿌\u200b꾸빵\ufeff", "뿌꾸빵 뿌꾸빵", ["뿌꾸빵", "뿌꾸빵"]),
        ("spam", "s\u0336p\u0336a\u0336m", ["s\u0336p\u0336a\u0336m"]),
        ("시발", "아시발놈", ["시발"]),
        ("개 같은", "날개 같은 구름", []),
        ("개 같은", "이런 개같은 날", ["개같은"]),
        ("개 같은", "이런 개\n 같은 날", ["개\n 같은"]),
        ("ass", "a class to assume", []),
        ("ass", "you ASS야", ["ASS"]),
        ("18", "2018년", []),
        (".*", "아무 말", []),
        ("(a+)+$", "식은 (a+)+$ 이다", ["(a+)+$"]),
        ("spam.example.com", "여기 https://spam.example.com/a 와", ["spam.example.com"]),
        ("와 spam.example.com", "와 좋다", []),
    ],
)
def test_a_phrase_is_text_and_does_not_fire_by_accident(phrase, text, expected):
    assert fired({phrase: "block"}, text) == expected


@pytest.mark.parametrize(
    ("text", "action", "masked"),
    [
        ("새끼곰젤리 맛있다", "allow", "새끼곰젤리 맛있다"),
        ("새끼곰젤리", "allow", "새끼곰젤리"),
        ("새끼1곰젤리 맛있다", "allow", "새끼1곰젤리 맛있다"),
        ("새끼곰젤리 먹는 병신", "review", "새끼곰젤리 먹는 **"),
        ("병신새끼곰젤리", "review", "****곰젤리"),
        ("새끼곰젤리를 샀다", "allow", "새끼곰젤리를 샀다"),
        ("새끼곰젤리 이 새끼", "block", "새끼곰젤리 이 **"),
    ],
)
def test_an_allowed_phrase_is_hidden_but_its_neighbours_count(model, text, action, masked):
    (answer,) = model.predict(text, mask=True, rules={"새끼곰젤리": "allow", "새끼": "block"})
    assert (answer.action, answer.masked) == (action, masked)


def test_an_insult_in_the_same_disguise_as_an_allowed_phrase_still_counts(model):
    texts = [unicodedata.normalize("NFD", text) for text in ("새끼곰젤리병신", "새끼곰젤리최고")]
    answers = model.predict(texts, rules={"새끼곰젤리": "allow"})
    assert [answer.action for answer in answers] == ["review", "allow"]


@pytest.mark.parametrize("text", ["이런 병신고딩", "이런 병.신고딩", "병ㅋ신고", "해병신아", "개새끼곰젤리"])
def test_an_allowed_phrase_does_not_excuse_an_insult_that_overlaps_it(model, text):
    rules = dict.fromkeys(["신고", "해병", "새끼곰젤리"], "allow")
    assert model.predict(text, rules=rules)[0].action == "review"


def test_a_blocked_phrase_that_holds_an_allowed_one_fires(model):
    (answer,) = model.predict("이 개새끼", rules={"새끼": "allow", "개새끼": "block"})
    assert answer.action == "block" and [match.phrase for match in answer.rules] == ["개새끼", "새끼"]


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("policy", [Policy(), Policy(review_threshold=0.5)])
def test_the_label_and_the_action_agree_under_rules(tmp_path, multi_label, policy):
    model = keyword_filter(tmp_path, multi_label=multi_label, policy=policy)
    rules = {"쿵쾅": "block", "광고": "review", "새끼손가락": "allow"}
    answers = model.predict(["광고 쿵쾅", "광고", "새끼손가락", "병신", "좋네요"], rules=rules)
    assert [answer.action for answer in answers] == ["block", "review", "allow", "review", "allow"]
    labels = ["bad", "bad", "clean", "bad", "clean"]
    assert [answer.label for answer in answers] == [[name] if multi_label else name for name in labels]
    assert [match.phrase for match in answers[0].rules] == ["쿵쾅", "광고"]


def test_a_review_rule_does_not_soften_the_models_block(tmp_path):
    model = keyword_filter(tmp_path, policy=Policy(review_threshold=0.5, block_threshold=0.9))
    assert model.predict("광고 병신", rules={"광고": "review"})[0].action == "block"


def test_ten_thousand_rules_find_what_a_plain_search_finds():
    phrases = [f"{chr(0xAC00 + number)}{chr(0xAC00 + number * 7 % 11172)}어" for number in range(10_000)]
    text = " ".join(f"그{phrase}는" for phrase in phrases[::499])
    assert set(fired(dict.fromkeys(phrases, "review"), text)) == {each for each in phrases if each in text}


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from([*"시발점 ㅅㅣ1İ\u200b\n㈜", "시발", "시발점", "<b>", "tlqkf", "&amp;"]), max_size=14
    )
)
def test_offsets_stay_inside_the_source(pieces):
    text = "".join(pieces)
    ruling = Rules({"시발": "block", "시발점": "allow"}).apply(text)
    assert len(ruling.visible) == len(text)
    assert all(0 <= match.start < match.end <= len(text) for match in ruling.matches)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rules.csv", "Phrase, Action ,note\n쿵쾅,BLOCK ,new\n쿵쾅,block,again\n".encode("cp949")),
        ("rules.tsv", "action\tphrase\nblock\t쿵쾅\n".encode()),
        ("rules.jsonl", '{"phrase": "쿵쾅", "action": "block"}\n'.encode()),
    ],
)
def test_rules_are_read_from_any_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    rules = Rules.load(tmp_path / name)
    assert len(rules) == 1 and rules.apply("쿵쾅").matches[0].action == "block"


def test_a_data_frame_and_a_table_with_no_rows_are_rules(tmp_path, model):
    assert len(Rules.load(pd.DataFrame({"phrase": ["쿵쾅"], "action": ["block"]}))) == 1
    (tmp_path / "rules.csv").write_text("phrase,action\n")
    assert model.predict("병신", rules=tmp_path / "rules.csv")[0].rules == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("phrase,action\n쿵쾅,blok\n", "line 2.*Did you mean 'block'"),
        ("phrase,action\n쿵쾅,block\n쿵쾅,allow\n", "line 3.*both block and allow"),
        ("phrase,action\n ,block\n", "not empty"),
        ("phrase,action\n\n쿵쾅,block\n\u0336,block\n", "line 4.*not empty"),
        ('phrase,action\n쿵쾅,block\n"뿌꾸빵,block\n', "line 3.*quote"),
        ("phrase\n쿵쾅\n", "no column `action`"),
        ("word,action\n쿵쾅,block\n", "no column `phrase`"),
        (f"phrase,action\n{'가' * 201},block\n", "limit is 200"),
    ],
)
def test_a_broken_rules_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "rules.csv").write_text(content, encoding="utf-8")
    with pytest.raises(KohateError, match=message):
        Rules.load(tmp_path / "rules.csv")


def test_a_line_added_in_another_encoding_is_refused(tmp_path):
    path = tmp_path / "rules.csv"
    path.write_bytes("phrase,action\n쿵쾅이,block\n".encode("cp949") + "병신,block\n".encode())
    with pytest.raises(KohateError, match=r"line 3.*UTF-8"):
        Rules.load(path)


def test_a_list_of_words_sends_each_to_review(tmp_path, caplog):
    path = tmp_path / "words.txt"
    path.write_text("쿵쾅이\n\n틀니딱\n", encoding="utf-8")
    with caplog.at_level("INFO", "kohate"):
        matches = Rules.load(path).apply("틀니딱 쿵쾅이").matches
    assert [match.action for match in matches] == ["review", "review"] and "`review` rule" in caplog.text
    path.write_text("쿵쾅이\n뿌꾸빵,block\n", encoding="utf-8")
    with pytest.raises(KohateError, match=r"line 2.*action"):
        Rules.load(path)


def test_a_blocked_phrase_inside_ordinary_words_is_pointed_out(caplog):
    Rules.load(pd.DataFrame({"phrase": ["보지", "뿌꾸빵", "오늘"], "action": ["block", "block", "review"]}))
    assert [record.message.split("'")[1] for record in caplog.records] == ["보지"]
