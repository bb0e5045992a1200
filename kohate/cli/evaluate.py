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
    """Score a model on labelled rows, run the pre-launch checks, and write a report."""
    say_metrics(kohate.evaluate(model, file, out, against=against, overwrite=overwrite, **options), out)
