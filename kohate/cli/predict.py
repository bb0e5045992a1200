"""`kohate predict`."""

from typing import Annotated, Any, Literal

from typer import Option

import kohate
from kohate.cli import options as flag
from kohate.cli.options import with_common_options
from kohate.cli.output import counted, say


@with_common_options
def predict(
    model: flag.Model,
    file: flag.File,
    out: flag.OutFile = "-",
    precision: Annotated[
        Literal["auto", "bf16", "fp32"], Option(help="A PLM's numbers. auto may take int8; fp32 is exact.")
    ] = "auto",
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Add a prediction and scores to every row of a corpus."""
    result = kohate.predict(model, file, out, precision=precision, overwrite=overwrite, **options)
    actions = f"; {counted(result['actions'])}" if result["actions"] else ""
    say(f"Read and wrote {result['rows']:,} rows: {counted(result['labels'])}{actions}.", aside=True)
