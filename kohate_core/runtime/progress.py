"""Messages and progress bars. Both go to standard error, from the first rank only."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from kohate_core.runtime.ranks import rank

log = logging.getLogger("kohate")


def progress_bar(items: Iterable[Any] | None = None, *, label: str, unit: str, **options: Any) -> tqdm:
    """A bar with the time remaining. Quick work shows none, and a log file gets few lines."""
    watched = sys.stderr.isatty()
    return tqdm(
        items,
        desc=label,
        unit=unit,
        delay=1 if watched else 10,
        mininterval=0.2 if watched else 30,
        maxinterval=60,
        dynamic_ncols=True,
        disable=rank() != 0,
        **options,
    )
