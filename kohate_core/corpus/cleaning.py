"""Remove what training should not see: blanks, repeats and held-out text. Every drop is counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import xxhash

from kohate_core.corpus.store import Texts
from kohate_core.hangul import duplicate_key, nfc
from kohate_core.labels import Labelled


def fingerprint(text: str) -> int:
    """The duplicate key as a number, which takes a fraction of the memory."""
    return xxhash.xxh3_128_intdigest(duplicate_key(text).encode())


BLANK = fingerprint("")


def clean_texts(parts: Iterable[Iterable[str]], exclude: Iterable[str] = ()) -> tuple[Texts, dict[str, int]]:
    """The first of each distinct text, in NFC, and how many were dropped for each reason."""
    excluded = set(map(fingerprint, exclude))
    dropped = {"blank": 0, "excluded": 0, "duplicate": 0}

    def kept() -> Iterator[str]:
        seen: set[int] = set()
        for text in chain.from_iterable(parts):
            key = fingerprint(text)
            if key == BLANK:
                dropped["blank"] += 1
            elif key in excluded:
                dropped["excluded"] += 1
            elif key in seen:
                dropped["duplicate"] += 1
            else:
                seen.add(key)
                yield nfc(text)

    return Texts.of(kept()), dropped


def group_duplicates(texts: Iterable[str]) -> dict[int, list[int]]:
    """The positions of each distinct text, by its fingerprint."""
    groups = defaultdict(list)
    for index, text in enumerate(texts):
        groups[fingerprint(text)].append(index)
    return groups


def deduplicate(labelled: Labelled, exclude: Iterable[str] = ()) -> tuple[Labelled, dict[str, int]]:
    """One row for each text, with its majority label. Outvoted and tied rows count as conflicting."""
    excluded = set(map(fingerprint, exclude))
    dropped = {"blank": 0, "excluded": 0, "duplicate": 0, "conflicting": 0}
    kept = []
    for key, indices in group_duplicates(labelled.texts).items():
        if key == BLANK or key in excluded:
            dropped["blank" if key == BLANK else "excluded"] += len(indices)
            continue
        labels = [labelled.targets[index].tobytes() for index in indices]
        (winner, votes), *runner_up = Counter(labels).most_common(2)
        if runner_up and runner_up[0][1] == votes:
            dropped["conflicting"] += len(indices)
            continue
        kept.append(indices[labels.index(winner)])
        dropped["duplicate"] += votes - 1
        dropped["conflicting"] += len(indices) - votes
    return labelled.take(np.array(sorted(kept), dtype=np.int64)), dropped
