"""Which stretches of text carry which label, learnt from labelled rows.

It counts runs of one to three characters within words, so it does not depend on any tokenizer.
"""

from collections.abc import Iterator

import numpy as np

from augment.sites import Sites, joined_text
from kohate_core.batching import sample_rows
from kohate_core.hangul import nfc
from kohate_core.labels import Labelled

LONGEST_RUN = 3
# A run is a few characters in a row. The table has a cell for each run and label, so with many labels fewer
# comments are read.
MOST_ROWS = 50_000
MOST_ROWS_TIMES_LABELS = 500_000
# Each run's counts are smoothed towards the base rate, since a run seen in a few rows says little.
SMOOTHING = 6.0
# Evidence is in log-odds, averaged over the run lengths.
CARRIER_EVIDENCE = 0.6
FILL_EVIDENCE = 0.25
# In every row, this share of the places that could be masked is left alone: those that say most about its
# label.
CARRIER_SHARE = 0.3


def _runs(texts: list[str]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each run length: the offsets in the joined text where a run starts, and each run's code."""
    joined, _ = joined_text(texts)
    letters = np.frombuffer(joined.encode("utf-32-le"), dtype=np.uint32).astype(np.int64)
    codes, whole = np.zeros_like(letters), np.ones(len(letters), dtype=bool)
    for length in range(1, LONGEST_RUN + 1):
        following = np.roll(letters, 1 - length)
        codes, whole = codes << 21 | following, whole & (following > ord(" "))
        yield length, whole.nonzero()[0], codes[whole]


class Lexicon:
    def __init__(self, labelled: Labelled) -> None:
        most = min(MOST_ROWS, MOST_ROWS_TIMES_LABELS // len(labelled.space.names))
        labelled = labelled.take(sample_rows(len(labelled), most, seed=0))
        self.space = labelled.space
        texts, targets = [nfc(text) for text in labelled.texts], labelled.targets
        _, origins = joined_text(texts)
        _, places, codes = zip(*_runs(texts), strict=True)
        self.codes, runs = np.unique(np.concatenate(codes), return_inverse=True)
        rows = origins.searchsorted(np.concatenate(places), side="right") - 1
        runs, rows = np.divmod(np.unique(runs * len(texts) + rows), len(texts))
        counts = np.stack([np.bincount(runs, column[rows], len(self.codes)) for column in targets.T], axis=1)
        # Longer rows hold more runs, so the base rate is taken over runs and not over rows.
        base = (counts.sum(0) + 1) / (len(runs) + 2)
        share = (counts + SMOOTHING * base) / (np.bincount(runs)[:, None] + SMOOTHING)
        log_odds = np.log(share / (1 - share)) - np.log(base / (1 - base))
        # The last entry stands for every run that was never seen.
        self.log_odds = np.vstack([log_odds, np.zeros_like(base)]).astype(np.float32)
        self.codes = np.r_[self.codes, np.iinfo(np.int64).max]

    def _evidence(self, texts: list[str], starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """`[spans, labels]`: the evidence for each label at the most telling character of each span."""
        total = np.zeros((sum(map(len, texts)) + len(texts) + 2, len(self.space.names)), dtype=np.float32)
        for length, places, codes in _runs(texts):
            found = self.codes.searchsorted(codes)
            log_odds = self.log_odds[np.where(self.codes[found] == codes, found, -1)]
            strongest = np.zeros_like(total)
            for shift in range(length):
                strongest[places + shift] = np.maximum(strongest[places + shift], log_odds)
            total += strongest / LONGEST_RUN
        return np.maximum.reduceat(total, np.stack([starts, ends], axis=1).ravel())[::2]

    def carriers(self, sites: Sites, targets: np.ndarray) -> np.ndarray:
        """Which sites carry their row's label. In a row with no label, any label counts."""
        _, origins = joined_text(sites.texts)
        origin = origins[sites.row]
        own = targets | ~targets.any(axis=1, keepdims=True)
        evidence = (
            self._evidence(sites.texts, origin + sites.start, origin + sites.end) * own[sites.row]
        ).max(1)
        ranks = sites.rank_in_row(np.arange(len(evidence)), -evidence)
        most_telling = ranks < np.ceil(CARRIER_SHARE * np.bincount(sites.row))[sites.row]
        return (evidence >= CARRIER_EVIDENCE) | (most_telling & (evidence > 0))

    def brought_in(self, contexts: list[tuple[str, str, str]]) -> np.ndarray:
        """`[fills, labels]`: the labels that each fill would carry between its `(before, fill, after)`."""
        texts = ["".join(context) for context in contexts]
        lengths = np.array([[len(part) for part in context] for context in contexts], dtype=int).reshape(
            -1, 3
        )
        starts = joined_text(texts)[1] + lengths[:, 0]
        return self._evidence(texts, starts, starts + lengths[:, 1]) >= FILL_EVIDENCE
