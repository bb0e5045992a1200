"""Contrast sentences: the same groups in harmless and in hostile frames.

In a site's labelled comments nearly every mention of a group is abusive, so a model learns to flag the name.
Seeing each name on both sides, it has to learn what is said about the group instead.
"""

import csv
import random
import re
from functools import cache

from kohate_core.storage.bundle import bundled

_GAP = re.compile(r"\{(?:(\w*)/(\w*))?\}")
_FINAL_RIEUL = 8


@cache
def contrast_lines(name: str) -> list[str]:
    return bundled(f"contrast/{name}.txt").read_text(encoding="utf-8").splitlines()


@cache
def group_names() -> list[str]:
    with bundled("contrast/groups.csv").open(encoding="utf-8", newline="") as stream:
        return [row["group"] for row in csv.DictReader(stream)]


def filled(frame: str, group: str) -> str:
    """`{}` becomes the group, and `{이/가}` the group with the particle that suits its last syllable."""
    final = (ord(group[-1]) - 0xAC00) % 28

    def fill(gap: re.Match[str]) -> str:
        closed, opened = gap.groups("")
        return group + (closed if final and (closed, final) != ("으로", _FINAL_RIEUL) else opened)

    # A name such as 요즘 애들 is plural already.
    return _GAP.sub(fill, frame).replace("들들", "들")


def group_sentences(hostile: bool, count: int, seed: int) -> list[str]:
    """Frames and groups both take turns, so that a short list already has many of each."""
    chance = random.Random(seed)
    frames, groups = contrast_lines("hostile_frames" if hostile else "harmless_frames"), group_names()

    def in_turns(items: list[str]) -> list[str]:
        return [item for _ in range(count // len(items) + 1) for item in chance.sample(items, len(items))]

    return list(map(filled, in_turns(frames)[:count], in_turns(groups), strict=False))
