"""`kohate serve`."""

from typing import Annotated

from typer import Option

import kohate
from kohate.cli import options as flag
from kohate.cli.predict import RulesFile


def serve(
    model: flag.Model,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a key in KOHATE_API_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    workers: Annotated[int, Option(metavar="N", min=1, help="Processes, each with its own model.")] = 1,
    rules: RulesFile = None,
) -> None:
    """Answer requests for OpenAI's moderation API and Google's Perspective API."""
    kohate.serve(model, host=host, port=port, workers=workers, rules=rules)
