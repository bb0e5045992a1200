"""From the runs of a study to its figures: means over seeds, and paired differences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from classifier.metrics import macro_f1
from kohate.studies.spec import Cell

RESAMPLES = 1000


@dataclass(frozen=True)
class Run:
    cell: Cell
    record: dict[str, Any]
    """With `error` if the run failed, and otherwise `macro_f1`, `seconds` and more."""
    truth: np.ndarray | None = None
    predicted: np.ndarray | None = None


def paired_interval(first: list[Run], second: list[Run]) -> dict[str, float]:
    """The mean gain in macro-F1 over the shared seeds, with a 95% bootstrap over seeds and test rows."""
    others = {run.cell.seed: run for run in second}
    pairs = [(run, others[run.cell.seed]) for run in first if run.cell.seed in others]
    if not pairs:
        return {}
    truth, multi_label = pairs[0][0].truth, pairs[0][0].record["multi_label"]
    assert truth is not None

    def difference(chosen: np.ndarray, rows: np.ndarray) -> float:
        scores = [
            [
                macro_f1(truth[rows], np.asarray(run.predicted)[rows], multi_label=multi_label)
                for run in pairs[number]
            ]
            for number in chosen
        ]
        return float(np.mean([ours - theirs for ours, theirs in scores]))

    random, seeds, rows = np.random.default_rng(0), len(pairs), len(truth)
    draws = [
        difference(random.integers(seeds, size=seeds), random.integers(rows, size=rows))
        for _ in range(RESAMPLES)
    ]
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return {"difference": difference(np.arange(seeds), np.arange(rows)), "low": low, "high": high}


def summarise(runs: list[Run], against: str) -> list[dict[str, Any]]:
    """One entry for each task, budget and method, in the spec's order."""
    groups: dict[tuple[Any, ...], list[Run]] = {}
    for run in runs:
        groups.setdefault((run.cell.task, run.cell.budget, run.cell.method), []).append(run)
    finished = {key: [run for run in group if "error" not in run.record] for key, group in groups.items()}
    entries = []
    for (task, budget, method), done in finished.items():
        scores = [run.record["macro_f1"] for run in done]
        entry = {
            "task": task,
            "labels_per_class": budget,
            "method": method,
            "seeds": len(done),
            "failed": len(groups[task, budget, method]) - len(done),
            "mean": float(np.mean(scores)) if done else None,
            "deviation": float(np.std(scores, ddof=1)) if len(done) > 1 else None,
            **dict.fromkeys(("difference", "low", "high")),
            **{
                name: float(np.mean([run.record[name] for run in done])) if done else None
                for name in ("average_precision", "seconds", "megabytes")
            },
        }
        entries.append(
            entry if method == against else entry | paired_interval(done, finished[task, budget, against])
        )
    return entries
