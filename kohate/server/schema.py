"""OpenAI's moderation request and response, with kohate's own answer added to each result."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from classifier.decisions.abuse import abuse_score
from classifier.prediction import Prediction
from classifier.rules import RuleMatch
from classifier.spans import Span
from kohate_core.labels import LabelSpace

CATEGORIES = (
    "harassment",
    "harassment/threatening",
    "hate",
    "hate/threatening",
    "illicit",
    "illicit/violent",
    "self-harm",
    "self-harm/instructions",
    "self-harm/intent",
    "sexual",
    "sexual/minors",
    "violence",
    "violence/graphic",
)


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ModerationRequest(BaseModel):
    input: str | list[str] | list[TextPart] = Field(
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
    categories: dict[str, bool] = Field(description="`harassment` stands for abuse of any kind.")
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text"]]] = Field(
        description="Empty for a category that the model does not judge."
    )
    prediction: str | list[str] = Field(description="The model's own label, or its labels.")
    scores: dict[str, float]
    action: Literal["allow", "review", "block"]
    spans: list[Span] = Field(description="What caused the flag, in code points, strongest first.")
    masked: str = Field(description="The comment with those spans starred.")
    rules: list[RuleMatch] = Field(description="The rules that fired, the most severe first.")

    @classmethod
    def of(cls, answer: Prediction, space: LabelSpace) -> Self:
        flagged = answer.action != "allow"
        labels = [answer.label] if isinstance(answer.label, str) else answer.label
        # A label that has a category's name, such as `hate`, fills that category.
        judged = {
            name.lower(): (flagged and name in labels, score)
            for name, score in answer.scores.items()
            if name != space.clean
        }
        judged["harassment"] = flagged, abuse_score(np.array([list(answer.scores.values())]), space)[0]
        verdicts = {name: judged.get(name, (False, 0.0)) for name in CATEGORIES}
        return cls.model_validate(
            {
                "flagged": flagged,
                "categories": {name: is_on for name, (is_on, _) in verdicts.items()},
                "category_scores": {name: score for name, (_, score) in verdicts.items()},
                "category_applied_input_types": {name: ["text"] * (name in judged) for name in CATEGORIES},
                "rules": [],
                **answer.as_row(),
            }
        )


class ModerationResponse(BaseModel):
    id: str
    model: str
    results: list[Result]


class Problem(BaseModel):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: None = None
    code: None = None


class ErrorResponse(BaseModel):
    error: Problem


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    rules: int = Field(description="How many rules are in force.")
    rules_stale: bool = Field(description="Whether the rules file is broken, so that older rules still hold.")
