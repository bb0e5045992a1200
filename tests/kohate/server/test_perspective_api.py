import json

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kohate.server.harness import ANALYZE

ATTRIBUTES = "TOXICITY SEVERE_TOXICITY PROFANITY INSULT IDENTITY_ATTACK SEXUALLY_EXPLICIT THREAT".split()  # noqa: SIM905


def analyze(server, body, key="sesame"):
    """Through Google's client. Given `http`, it looks for no credentials, and here it takes no proxy."""
    with discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=f"{server.address}/$discovery/rest?version=v1alpha1",
        static_discovery=False,
        cache_discovery=False,
        http=httplib2.Http(proxy_info=None),
    ) as client:
        request = client.comments().analyze(body=body)
        assert request.uri.startswith(f"{server.address}/")
        return request.execute()


def asking(text, *names, **fields):
    return {"comment": {"text": text}, "requestedAttributes": {name: {} for name in names}, **fields}


def refusal(*arguments):
    with pytest.raises(HttpError) as caught:
        analyze(*arguments)
    error = json.loads(caught.value.content)["error"]
    assert error["code"] == caught.value.status_code
    return error


def test_googles_client_gets_the_abuse_score(model, server):
    (answer,) = model.predict("너 병신")
    score = {"value": pytest.approx(answer.scores["hate"]), "type": "PROBABILITY"}
    unused = {"doNotStore": True, "communityId": "c", "sessionId": "s", "context": {"entries": []}}
    assert analyze(server, asking("너 병신", "TOXICITY", clientToken="t", **unused)) == {
        "attributeScores": {
            "TOXICITY": {"summaryScore": score, "spanScores": [{"begin": 0, "end": 4, "score": score}]}
        },
        "languages": ["ko"],
        "detectedLanguages": ["ko"],
        "clientToken": "t",
        "model": model.version,
        "action": "review",
    }


@pytest.mark.parametrize(
    ("word", "high"),
    [
        ("bad", {"TOXICITY"}),
        ("profanity", {"PROFANITY"}),
        ("insult", {"INSULT"}),
        ("hate", {"IDENTITY_ATTACK", "SEVERE_TOXICITY"}),
        ("sexual", {"SEXUALLY_EXPLICIT", "SEVERE_TOXICITY"}),
        ("threat", {"THREAT", "SEVERE_TOXICITY"}),
    ],
)
def test_each_attribute_has_its_category_and_low_scores_are_left_out(categorised, word, high):
    scores = analyze(categorised, asking(word, *ATTRIBUTES))["attributeScores"]
    assert list(scores) == ATTRIBUTES
    assert {name for name in scores if scores[name]["summaryScore"]["value"] > 0.5} == high
    snake = {"comment": {"text": word}, "requested_attributes": {n: {"score_threshold": 0.5} for n in scores}}
    assert set(analyze(categorised, snake)["attributeScores"]) == high


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["😀", "𠮷", "오늘", "경기🫠", "병신"]), max_size=5))
def test_offsets_are_utf16_units(model, server, words):
    text = " ".join([*words, "병신"])
    reply = analyze(server, asking(text, "TOXICITY", spanAnnotations=True))
    units = text.encode("utf-16-le")
    found = [
        units[2 * span["begin"] : 2 * span["end"]].decode("utf-16-le")
        for span in reply["attributeScores"]["TOXICITY"]["spanScores"]
    ]
    spans = sorted(model.predict(text, explain=True)[0].spans, key=lambda span: span.start)
    assert found == ([text[span.start : span.end] for span in spans] or [text])


@pytest.mark.parametrize(("name", "cause"), [("FLIRTATION", "unknown"), ("THREAT", "with categories")])
def test_an_attribute_that_the_model_lacks_is_refused_or_dropped(server, name, cause):
    error = refusal(server, asking("경기", "TOXICITY", name))
    assert error["status"] == "INVALID_ARGUMENT" and name in error["message"] and cause in error["message"]
    reply = analyze(server, asking("경기", "TOXICITY", name, dropUnsupportedAttributes=True))
    assert list(reply["attributeScores"]) == ["TOXICITY"]


BAD_REQUESTS = {
    "comment": {"requestedAttributes": {"TOXICITY": {}}},
    "requestedAttributes": asking("경기"),
    "scoreType": asking("경기") | {"requestedAttributes": {"TOXICITY": {"scoreType": "RAW"}}},
    "threshold": asking("경기") | {"requestedAttributes": {"TOXICITY": {"threshold": 0.5}}},
    "languages": asking("경기", "TOXICITY", languages=[0] * 500_000),
    "clientToken": asking("경기", "TOXICITY", clientToken="\ud800"),
    "surrogate": asking("\ud800", "TOXICITY"),
    "100,000 characters": asking("가" * 100_001, "TOXICITY"),
}


@pytest.mark.parametrize("cause", BAD_REQUESTS)
def test_a_bad_request_names_its_cause_in_googles_shape(server, cause):
    error = refusal(server, BAD_REQUESTS[cause])
    assert error["status"] == "INVALID_ARGUMENT" and cause in error["message"]


def test_the_key(categorised):
    body = asking("경기", "TOXICITY")
    assert refusal(categorised, body, "wrong")["status"] == "UNAUTHENTICATED"
    assert categorised.call(ANALYZE, body)[0] == 401
    assert categorised.call(ANALYZE, body, **{"X-Goog-Api-Key": "sesame"})[0] == 200
