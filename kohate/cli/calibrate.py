"""`kohate calibrate`."""

from typing import Any

import kohate
from kohate.cli import options as flag
from kohate.cli.options import with_common_options
from kohate.cli.output import say


@with_common_options
def calibrate(
    model: flag.Model, file: flag.File, out: flag.OutFolder, overwrite: flag.Overwrite = False, **options: Any
) -> None:
    """Copy a model with new allow, review and block thresholds, fitted to labelled rows."""
    policy = kohate.calibrate(model, file, out, overwrite=overwrite, **options)
    for action in ("review", "block"):
        threshold = policy[f"{action}_threshold"]
        say(
            f"{action.title()}: "
            + ("nothing." if threshold is None else f"from an abuse score of {threshold:.3f}.")
        )
    say("\n".join([*policy["notes"], f"The model is in {out}."]))
