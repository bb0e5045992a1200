"""What the server refuses, in the shape of OpenAI's errors. No message repeats what was sent."""

from collections.abc import Mapping
from secrets import compare_digest

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from kohate.server.schema import ErrorResponse, Problem
from kohate_core.corpus.limits import TEXT_CHARACTERS
from kohate_core.corpus.python_texts import checked_texts
from kohate_core.errors import KohateError

MOST_TEXTS = 1_000
# JSON may spell one emoji in twelve bytes, so the longest comment still fits.
BODY_BYTES = 2_000_000
OPEN_PATHS = ("/health", "/docs", "/openapi.json")


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    problem = Problem(message=message, type="server_error" if status >= 500 else "invalid_request_error")
    return JSONResponse(ErrorResponse(error=problem).model_dump(), status, headers)


def within_limits(texts: list[str]) -> list[str]:
    """Checked before a request joins a batch, so that its fault never fails its neighbours."""
    if len(texts) > MOST_TEXTS or sum(map(len, texts)) > TEXT_CHARACTERS:
        raise HTTPException(
            413,
            f"A request holds at most {MOST_TEXTS:,} comments, and {TEXT_CHARACTERS:,} characters in all.",
        )
    try:
        return checked_texts(texts)
    except KohateError as error:
        raise HTTPException(400, str(error)) from None


class RequireKey:
    """Middleware, so that a stranger is turned away before the body is read."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(key.encode("latin-1"), self.key):
                message = "Send the server's key, as the header `Authorization: Bearer KEY`."
                app = error_response(401, message, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)
