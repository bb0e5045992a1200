"""What a pair of thresholds does to a site's traffic."""

import numpy as np
from pydantic import BaseModel, ConfigDict

TRAFFIC = 10_000


class Outcome(BaseModel):
    """Figures at one abuse rate. A comment is held when it is sent to review or blocked."""

    model_config = ConfigDict(frozen=True)

    abuse_rate: float
    held_precision: float | None
    held_recall: float
    block_precision: float | None
    block_recall: float
    review_per_10k: float
    block_per_10k: float
    wrongly_blocked_per_10k: float
    missed_per_10k: float


class Load(BaseModel):
    """The shares of a site's raw comments that go to review, and that are blocked."""

    model_config = ConfigDict(frozen=True)

    rows: int
    review: float
    block: float


def measure_outcome(
    held: np.ndarray, blocked: np.ndarray, abusive: np.ndarray, abuse_rate: float | None
) -> Outcome | None:
    """Reweight labelled rows to `abuse_rate`, or keep their own. None unless both kinds are among them."""
    if abusive.all() or not abusive.any():
        return None
    own_rate = float(abusive.mean())
    rate = own_rate if abuse_rate is None else abuse_rate
    weights = np.where(abusive, rate / own_rate, (1 - rate) / (1 - own_rate)) * TRAFFIC / len(abusive)

    def traffic(rows: np.ndarray) -> float:
        return float(weights[rows].sum())

    def precision(rows: np.ndarray) -> float | None:
        return traffic(rows & abusive) / traffic(rows) if rows.any() else None

    return Outcome(
        abuse_rate=rate,
        held_precision=precision(held),
        held_recall=float(held[abusive].mean()),
        block_precision=precision(blocked),
        block_recall=float(blocked[abusive].mean()),
        review_per_10k=traffic(held & ~blocked),
        block_per_10k=traffic(blocked),
        wrongly_blocked_per_10k=traffic(blocked & ~abusive),
        missed_per_10k=traffic(abusive & ~held),
    )
