"""Google's Perspective API, with kohate's scores."""

import re
from bisect import bisect_left
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, field_validator
from pydantic.alias_generators import to_camel

from classifier.categories import CATEGORIES
from kohate.server.guards import ANALYZE, DISCOVERY, MOST_FIELDS, RequestBody
from kohate.server.messages import ModelInfo
from kohate.server.service import Scored, Service

TOXICITY = "TOXICITY"
# Each attribute is the highest of these categories. `TOXICITY` is the abuse score, which every model has.
ATTRIBUTES = {
    TOXICITY: (),
    "SEVERE_TOXICITY": ("hate", "sexual", "threat"),
    "PROFANITY": ("profanity",),
    "INSULT": ("insult",),
    "IDENTITY_ATTACK": ("hate",),
    "SEXUALLY_EXPLICIT": ("sexual",),
    "THREAT": ("threat",),
}
HANGUL = re.compile("[가-힣ㄱ-ㅣ\u1100-\u11ff]")
# Measuring a string also refuses half of a surrogate pair, which no response could hold.
type Echoed = Annotated[str, Field(max_length=10_000)]


class _Fields(BaseModel, alias_generator=to_camel, validate_by_name=True):
    """Google's APIs write names in camel case, and read snake case too."""


class Comment(_Fields, RequestBody):
    text: str
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT", "HTML"] = "PLAIN_TEXT"


class AttributeParameters(_Fields, RequestBody):
    score_threshold: float = Field(0, description="Lower scores are left out.")
    score_type: Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"] = "PROBABILITY"


class AnalyzeRequest(_Fields, RequestBody):
    comment: Comment
    requested_attributes: dict[str, AttributeParameters | None] = Field(min_length=1)
    languages: list[Echoed] = []
    span_annotations: bool = False
    drop_unsupported_attributes: bool = False
    client_token: Echoed | None = None
    do_not_store: bool = Field(True, description="No comment is ever stored.")
    context: Any = Field(None, description="Accepted, and not used.")
    community_id: str | None = None
    session_id: str | None = None

    @field_validator("requested_attributes", "languages", mode="before")
    @classmethod
    def _refuse_many(cls, items: Any) -> Any:
        if isinstance(items, dict | list) and len(items) > MOST_FIELDS:
            raise ValueError(f"it holds more than {MOST_FIELDS} entries")
        return items


class Score(_Fields):
    value: float
    type: Literal["PROBABILITY"] = "PROBABILITY"


class SpanScore(_Fields):
    begin: int = Field(description="In UTF-16 units.")
    end: int = Field(description="In UTF-16 units, and exclusive.")
    score: Score


class AttributeScores(_Fields):
    summary_score: Score
    span_scores: list[SpanScore]


class AnalyzeResponse(_Fields):
    attribute_scores: dict[str, AttributeScores]
    languages: list[str]
    detected_languages: list[str] = Field(description="`ko` for a comment with Hangul, or else `und`.")
    client_token: str | None
    model: str = Field(description="The version that answered: a digest of its weights and thresholds.")
    action: str | None = Field(description="kohate's own decision, with the rules applied.")


def _thresholds(body: AnalyzeRequest, model: ModelInfo) -> dict[str, float]:
    """Each requested attribute that `model` scores, with its threshold."""
    known = {name.lower() for name in model.space.names if name != model.space.clean}
    known.update(CATEGORIES if model.has_categories else ())
    supported = [name for name, categories in ATTRIBUTES.items() if known.issuperset(categories)]
    thresholds = {}
    for name, parameters in body.requested_attributes.items():
        if name in supported:
            thresholds[name] = parameters.score_threshold if parameters else 0
        elif not body.drop_unsupported_attributes:
            cause = "needs a model with categories" if name in ATTRIBUTES else "is unknown"
            raise HTTPException(
                400,
                f"The attribute {name!r:.100} {cause}. This model scores {', '.join(supported)}. "
                "Set dropUnsupportedAttributes to leave others out.",
            )
    return thresholds


def _attribute_scores(text: str, scored: Scored, thresholds: dict[str, float]) -> dict[str, AttributeScores]:
    # UTF-16 takes two units for a character past U+FFFF, such as an emoji.
    wide = [match.start() for match in re.finditer("[\U00010000-\U0010ffff]", text)]

    def span_score(start: int, end: int, value: float) -> SpanScore:
        begin, end = start + bisect_left(wide, start), end + bisect_left(wide, end)
        return SpanScore(begin=begin, end=end, score=Score(value=value))

    attributes = {}
    for name, threshold in thresholds.items():
        value = max((scored.categories[category] for category in ATTRIBUTES[name]), default=scored.abuse)
        if value < threshold:
            continue
        # kohate finds the words behind its abuse score, and not those behind each category.
        words = scored.prediction.spans if name == TOXICITY else None
        spans = sorted((span.start, span.end, span.score) for span in words or ()) or [(0, len(text), value)]
        attributes[name] = AttributeScores(
            summary_score=Score(value=value),
            span_scores=[span_score(start, end, score) for start, end, score in spans if score >= threshold],
        )
    return attributes


def _discovery_document(root: str) -> dict[str, Any]:
    """As much of Google's description of an API as its clients need to build `comments().analyze`."""
    analyze = {
        "id": "commentanalyzer.comments.analyze",
        "path": ANALYZE.removeprefix("/"),
        "httpMethod": "POST",
        "parameters": {},
        "request": {"$ref": "AnalyzeCommentRequest"},
        "response": {"$ref": "AnalyzeCommentResponse"},
    }
    schemas = ("AnalyzeCommentRequest", "AnalyzeCommentResponse")
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "parameters": {"key": {"type": "string", "location": "query"}},
        "schemas": {name: {"id": name, "type": "object", "properties": {}} for name in schemas},
        "resources": {"comments": {"methods": {"analyze": analyze}}},
    }


def add_routes(router: APIRouter, service: Service) -> None:
    @router.post(ANALYZE, response_model_exclude_none=True)
    async def analyze(body: AnalyzeRequest, request: Request) -> AnalyzeResponse:
        """Score one comment for each of the requested attributes."""
        text = body.comment.text
        # Refused before any work, and checked again below, since another model may take over meanwhile.
        _thresholds(body, service.pool.model)
        model, (scored,) = await service.score([text], request, explain=body.span_annotations)
        return AnalyzeResponse(
            attribute_scores=_attribute_scores(text, scored, _thresholds(body, model)),
            languages=body.languages or ["ko"],
            detected_languages=["ko" if HANGUL.search(text) else "und"],
            client_token=body.client_token,
            model=model.version,
            action=scored.prediction.action,
        )

    @router.get(DISCOVERY)
    async def discovery(request: Request) -> dict[str, Any]:
        """What Google's clients read first. It needs no key."""
        return _discovery_document(str(request.base_url))
