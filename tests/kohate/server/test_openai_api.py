import json
import tracemalloc

import openai
import pytest
from openai.types import ModerationCreateResponse

from classifier.categories import TARGETS
from tests.kohate.server.harness import MODERATIONS, serving
from tests.tiny_filter import tiny_filter


def test_the_openai_client_gets_what_python_gets(model, server):
    texts = ["오늘 날씨가 좋네요", "🫠 너 멍1청아", ""]
    raw = server.openai().moderations.with_raw_response.create(input=texts, model="omni-moderation-latest")
    ModerationCreateResponse.model_validate_json(raw.text, strict=True)
    response = raw.parse()
    assert [response.model] == [each.id for each in server.openai().models.list()] == [model.version]
    assert [result.flagged for result in response.results] == [False, True, False]
    for result, answer in zip(response.results, model.predict(texts, explain=True, mask=True), strict=True):
        assert result.model_extra == {**answer.as_row(), "rules": [], "targets": None}
        assert result.categories.harassment == result.categories.hate == result.flagged
        assert result.category_scores.hate == answer.scores["hate"]
    assert server.openai().moderations.create(input=[]).results == []


def test_a_model_without_categories_says_so(server):
    result = server.judged("너 병신")
    assert {name for name, types in result["category_applied_input_types"].items() if types} == {
        "harassment",
        "hate",
    }
    assert "threat" not in result["category_scores"] and not server.health()["has_categories"]


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("profanity", {"profanity"}),
        ("insult sexual", {"insult", "sexual"}),
        ("hate", {"hate"}),
        ("threat", {"threat", "violence", "harassment/threatening"}),
        ("hate threat", {"hate", "threat", "violence", "harassment/threatening", "hate/threatening"}),
    ],
)
def test_categories_fill_openais(categorised, words, found):
    raw = categorised.openai("sesame").moderations.with_raw_response.create(input=f"bad gender {words}")
    ModerationCreateResponse.model_validate_json(raw.text, strict=True)
    (result,) = json.loads(raw.text)["results"]
    assert {name for name, is_found in result["categories"].items() if is_found} == found | {"harassment"}
    assert {name for name, score in result["category_scores"].items() if score > 0.5} == found | {
        "harassment"
    }
    assert {name: round(score) for name, score in result["targets"].items()} == {
        name: name == "gender" for name in TARGETS
    }
    applied = result["category_applied_input_types"]
    assert (applied["violence"], applied["self-harm"]) == (["text"], [])


def test_a_label_named_harassment_keeps_its_own_score(tmp_path):
    # The insults are `spam` to this model, so its abuse score is far from that of `harassment`.
    model = tiny_filter(tmp_path, labels=("spam", "harassment"), multi_label=True, clean_label="")
    with serving(model) as server:
        result = server.judged("너 병신")
    assert result["category_scores"]["harassment"] == result["scores"]["harassment"] < 0.5
    assert result["flagged"] and not result["categories"]["harassment"]


def test_text_parts_are_one_comment_and_images_are_refused(server):
    parts = [{"type": "text", "text": text} for text in ("좋네요", "너 병신")]
    (result,) = server.openai().moderations.create(input=parts).results
    assert result.masked == "좋네요\n너 **"
    with pytest.raises(openai.BadRequestError, match="Images"):
        server.openai().moderations.create(input=[{"type": "image_url", "image_url": {"url": "data:,"}}])


BAD_REQUESTS = {
    "not JSON": (b"{not json", 400),
    "not UTF-8": (b'{"input": "\xff"}', 400),
    "deep": (b"[" * 100_000, 400),
    "a list": (b"[1]", 400),
    "a number": ({"input": 7}, 400),
    "a null": ({"input": ["a", None]}, 400),
    "half a pair": ({"input": "\ud800"}, 400),
    "half a pair in a name": ({"input": "a", "\ud800": 1}, 400),
    "long": ({"input": "가" * 100_001}, 413),
    "long in all": ({"input": ["가" * 60_000] * 2}, 413),
    "many": ({"input": [""] * 1001}, 413),
    "a large body": ({"input": "a", "user": " " * 2_000_000}, 413),
    "a large body in chunks": ([b" " * 100_000] * 21, 413),
}


@pytest.mark.parametrize(("body", "status"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_a_bad_request_gets_an_error_in_openais_shape(server, body, status):
    found, reply = server.call(MODERATIONS, body)
    assert (found, reply["error"]["type"]) == (status, "invalid_request_error")


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    status, reply = server.call(MODERATIONS, b"", **{"Content-Length": "50000000"})
    assert status == 413 and "2,000,000 bytes" in reply["error"]["message"]


def test_a_million_wrong_items_take_little_memory(server):
    body = b'{"input":[' + b"0," * 990_000 + b"0]}"
    tracemalloc.start()
    try:
        status, _ = server.call(MODERATIONS, body)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert status == 400 and peak < 20 * len(body)


def test_a_setting_is_refused_and_a_senders_name_is_not(server):
    for name in ("threshold", "reviewBudget", "strict"):
        status, reply = server.call(MODERATIONS, {"input": "경기", name: 0.9})
        assert status == 400 and name in reply["error"]["message"]
    assert server.call(MODERATIONS, {"input": "경기", "user": "a", "requestId": 1, "stream": None})[0] == 200


def test_a_key_guards_the_model_and_the_metrics(categorised):
    with pytest.raises(openai.AuthenticationError):
        categorised.openai("wrong").moderations.create(input="경기")
    paths = ("/metrics", "/v1/models", "/metrics?key=sesame", "/health", "/openapi.json")
    assert [categorised.call(path)[0] for path in paths] == [401, 401, 401, 200, 200]
