"""`kohate evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import kohate
from kohate.cli import options as flag
from kohate.cli.options import with_common_options
from kohate.cli.output import say_metrics


@with_common_options
def evaluate(
    model: flag.Model,
    file: flag.File,
    out: flag.OutFolder,
    against: Annotated[Path | None, Option(metavar="MODEL", help="A second model to set beside it.")] = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Report on a model: scores and checks from labelled rows, or the review load from raw ones."""
    say_metrics(kohate.evaluate(model, file, out, against=against, overwrite=overwrite, **options), out)
