"""`kohate calibrate`."""

from collections.abc import Iterator
from typing import Any

import kohate
from kohate.cli import options as flag
from kohate.cli.options import with_common_options
from kohate.cli.output import say


@with_common_options
def calibrate(
    model: flag.Model,
    file: flag.File,
    out: flag.OutFolder,
    unlabeled: flag.Unlabeled = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Copy a model with thresholds fitted to labelled rows, to your site's raw comments, or to both."""
    policy = kohate.calibrate(model, file, out, unlabeled=unlabeled, overwrite=overwrite, **options)
    say("\n".join([*_described(policy), *policy["notes"], f"The model is in {out}."]))


def _described(policy: dict[str, Any]) -> Iterator[str]:
    for action in ("review", "block"):
        threshold = policy[f"{action}_threshold"]
        start = "nothing" if threshold is None else f"from an abuse score of {threshold:.3f}"
        yield f"{action.title()}: {start}."
    load, expected, rate = policy["load"], policy["expected"], policy["abuse_rate"]
    if load:
        yield (
            f"Load: {load['review']:.1%} of {load['rows']:,} raw comments go to review, and "
            f"{load['block']:.1%} are blocked."
        )
    elif expected:
        yield (
            f"Load: {expected['review_per_10k'] / 10_000:.1%} of comments go to review, and "
            f"{expected['block_per_10k'] / 10_000:.1%} are blocked, if {expected['abuse_rate']:.1%} are "
            "abusive. Give raw comments with --unlabeled FILE to count it on your site."
        )
    if rate is not None and policy["settings"]["abuse_rate"] is None:
        yield f"About {rate:.0%} of the traffic is estimated to be abusive."
    if expected and expected["held_precision"] is not None:
        yield (
            f"By the labelled rows, {expected['held_recall']:.0%} of abuse is held, and "
            f"{expected['held_precision']:.0%} of what is held is abuse."
        )
