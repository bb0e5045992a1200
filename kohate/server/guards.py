"""What the server refuses, and how. No message repeats a comment."""

import asyncio
from collections.abc import Mapping
from secrets import compare_digest
from typing import Any

from fastapi import HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, model_validator
from pydantic.alias_generators import to_camel, to_snake
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kohate_core.corpus.limits import TEXT_CHARACTERS
from kohate_core.corpus.python_texts import checked_texts
from kohate_core.errors import KohateError

MOST_TEXTS = 1_000
# JSON may spell one emoji in twelve bytes, so the longest comment still fits.
BODY_BYTES = 2_000_000
BODY_SECONDS = 10
MOST_FIELDS = 100
TOO_LARGE = f"A request holds at most {MOST_TEXTS:,} comments, and {TEXT_CHARACTERS:,} characters in all."

ANALYZE, DISCOVERY = "/v1alpha1/comments:analyze", "/$discovery/rest"
OPEN_PATHS = ("/health", "/openapi.json", DISCOVERY)
GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
# The last word of a field that tells who sent a request, such as `user` or `request_id`.
SENDER_WORDS = ("user", "metadata", "id", "identifier")


def _is_perspective(request: Request) -> bool:
    return request.scope["path"].startswith(("/v1alpha1/", DISCOVERY))


def error_response(
    request: Request, status: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """In Google's shape on Perspective's routes, and in OpenAI's on all others."""
    details: dict[str, object]
    if _is_perspective(request):
        details = {"code": status, "status": GOOGLE_STATUSES.get(status, "INVALID_ARGUMENT")}
    else:
        details = {"type": "server_error" if status >= 500 else "invalid_request_error"}
        details |= {"param": None, "code": None}
    return JSONResponse({"error": {"message": message, **details}}, status, headers)


def malformed_response(request: Request, error: RequestValidationError) -> JSONResponse:
    problems = error.errors()
    if any(problem["type"] == "too_long" for problem in problems):
        return error_response(request, 413, TOO_LARGE)
    place, message = problems[0]["loc"][1:], problems[0]["msg"]
    if not isinstance(error.body, dict):
        message = "The body must be a JSON object, sent as application/json."
    elif place[:1] == ("input",):
        message = "`input` is a string, a list of strings, or a list of text parts. Images cannot be judged."
    elif place:
        message = f"{'.'.join(map(str, place))!r:.100}: {message}."
    return error_response(request, 400, message)


def within_limits(texts: list[str]) -> list[str]:
    """Checked before a request joins a batch, so that its fault never fails its neighbours."""
    if sum(map(len, texts)) > TEXT_CHARACTERS:
        raise HTTPException(413, TOO_LARGE)
    try:
        return checked_texts(texts)
    except KohateError as error:
        raise HTTPException(400, str(error)) from None


class RequestBody(BaseModel):
    """Refuses unknown fields, since a client that sends `threshold` would believe that it took effect."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_settings(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        if len(body) > MOST_FIELDS:
            raise HTTPException(400, f"An object holds at most {MOST_FIELDS} fields.")
        for name, value in body.items():
            is_known = name in cls.model_fields or any(name == to_camel(own) for own in cls.model_fields)
            if not (is_known or value is None or to_snake(name[-100:]).split("_")[-1] in SENDER_WORDS):
                raise HTTPException(
                    400,
                    f"The field {name!r:.100} is unknown, and would have no effect. Thresholds are set with "
                    "`kohate calibrate`, and phrases in the rules file.",
                )
        return {name: value for name, value in body.items() if value is not None}


class RequireKey:
    """Middleware, so that a stranger is turned away before the body is read."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            request = Request(scope)
            scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
            keys = [bearer.encode("latin-1")] if scheme.lower() == "bearer" else []
            place = "header `Authorization: Bearer KEY`"
            if _is_perspective(request):
                keys.append(request.query_params.get("key", "").encode())
                keys.append(request.headers.get("x-goog-api-key", "").encode("latin-1"))
                place = "query parameter `key`"
            if not any(compare_digest(key, self.key) for key in keys):
                challenge = {"WWW-Authenticate": 'Bearer realm="kohate"'}
                app = error_response(request, 401, f"Send the server's key, as the {place}.", challenge)
        await app(scope, receive, send)


class LimitBody:
    """Middleware that bounds a body's size, and the time that it may take to arrive.

    Starlette's own limit answers in plain text, which the APIs' clients cannot read.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = int(dict(scope.get("headers", ())).get(b"content-length", 0))
        deadline = asyncio.get_running_loop().time() + BODY_SECONDS
        size, is_complete = 0, scope["type"] != "http"

        async def limited_receive() -> Message:
            nonlocal size, is_complete
            if is_complete:
                return await receive()
            if declared <= BODY_BYTES:
                try:
                    async with asyncio.timeout_at(deadline):
                        message = await receive()
                except TimeoutError:
                    late = f"The body did not arrive within {BODY_SECONDS} seconds."
                    raise HTTPException(408, late, {"Connection": "close"}) from None
                size, is_complete = size + len(message.get("body", b"")), not message.get("more_body")
                if size <= BODY_BYTES:
                    return message
            raise HTTPException(413, f"A request's body holds at most {BODY_BYTES:,} bytes.")

        await self.app(scope, limited_receive, send)
