"""OpenAI's moderation API, with kohate's own answer added to each result."""

from typing import Annotated, Literal, Self
from uuid import uuid4

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from classifier.categories import CATEGORIES
from classifier.rules import RuleMatch
from classifier.spans import Span
from kohate.server.guards import MOST_TEXTS, RequestBody
from kohate.server.service import Scored, Service

MODERATIONS = "/v1/moderations"
# Each of OpenAI's categories is the lowest of these of kohate's. Those with none are not assessed.
OPENAI_CATEGORIES = {
    "harassment": ("abuse",),
    "harassment/threatening": ("threat",),
    "hate": ("hate",),
    "hate/threatening": ("hate", "threat"),
    "illicit": (),
    "illicit/violent": (),
    "self-harm": (),
    "self-harm/instructions": (),
    "self-harm/intent": (),
    "sexual": ("sexual",),
    "sexual/minors": (),
    "violence": ("threat",),
    "violence/graphic": (),
}
# Left alone, pydantic would describe every wrong item of a list, and a body can hold a million.
BOUNDED = Field(max_length=MOST_TEXTS, fail_fast=True)


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ModerationRequest(RequestBody):
    input: str | Annotated[list[str], BOUNDED] | Annotated[list[TextPart], BOUNDED] = Field(
        description="One comment, a list of comments, or the text parts of one comment.",
        examples=["오늘 경기 재밌었다"],
    )
    model: str | None = Field(None, description="Any name is accepted: the server has one model.")

    def texts(self) -> list[str]:
        if isinstance(self.input, str):
            return [self.input]
        parts = [part.text for part in self.input if isinstance(part, TextPart)]
        return ["\n".join(parts)] if parts else list(map(str, self.input))


class Result(BaseModel):
    flagged: bool = Field(description="Whether the action is `review` or `block`.")
    categories: dict[str, bool] = Field(
        description="OpenAI's categories, and kohate's if the model has them."
    )
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text"]]] = Field(
        description="Empty for a category that the model does not assess. Its score of 0 means nothing."
    )
    targets: dict[str, float] | None = Field(description="What an attack is about, if the model scores that.")
    prediction: str | list[str] = Field(description="The model's own label, or its labels.")
    scores: dict[str, float]
    action: Literal["allow", "review", "block"]
    spans: list[Span] = Field(description="What caused the flag, in code points, strongest first.")
    masked: str = Field(description="The comment with those spans starred.")
    rules: list[RuleMatch] = Field(description="The rules that fired, the most severe first.")

    @classmethod
    def of(cls, scored: Scored) -> Self:
        answer = scored.prediction
        flagged = answer.action != "allow"
        chosen = [answer.label] if isinstance(answer.label, str) else answer.label
        # For each score, whether it counts as found. A label has the model's own threshold.
        found = {name: score >= 0.5 for name, score in scored.categories.items()}
        found |= {name.lower(): name in chosen for name in answer.scores} | {"abuse": True}
        known = scored.categories | {"abuse": scored.abuse}
        names = [*OPENAI_CATEGORIES, *(name for name in CATEGORIES if name in known)]
        scores, verdicts = {}, {}
        for name in names:
            sources = (name,) if name in known else OPENAI_CATEGORIES[name]
            if sources and all(source in known for source in sources):
                scores[name] = min(known[source] for source in sources)
                verdicts[name] = flagged and all(found[source] for source in sources)
        return cls.model_validate(
            {
                "rules": [],
                **answer.as_row(),
                "flagged": flagged,
                "categories": {name: verdicts.get(name, False) for name in names},
                # OpenAI's clients need a number for each category.
                "category_scores": {name: scores.get(name, 0.0) for name in names},
                "category_applied_input_types": {name: ["text"] * (name in scores) for name in names},
                "targets": answer.targets,
            }
        )


class ModerationResponse(BaseModel):
    id: str
    model: str = Field(description="The version that answered: a digest of its weights and thresholds.")
    results: list[Result]


class Model(BaseModel):
    id: str
    created: int = Field(description="When it was loaded, in seconds since 1970.")
    object: Literal["model"] = "model"
    owned_by: str = "kohate"


class ModelList(BaseModel):
    data: list[Model]
    object: Literal["list"] = "list"


def add_routes(router: APIRouter, service: Service) -> None:
    @router.post(MODERATIONS)
    async def moderate(body: ModerationRequest, request: Request) -> ModerationResponse:
        """Judge comments. There is one result for each, in order."""
        model, scored = await service.score(body.texts(), request, explain=True)
        results = list(map(Result.of, scored))
        return ModerationResponse(id=f"modr-{uuid4().hex}", model=model.version, results=results)

    @router.get("/v1/models")
    async def models() -> ModelList:
        """The one model in service."""
        created = int(service.model.loaded_at.timestamp())
        return ModelList(data=[Model(id=service.pool.model.version, created=created)])
