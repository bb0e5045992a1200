"""The macro-F1 that the default threshold loses to the best one, over many draws of labels and traffic.

    python scripts/benchmarks/thresholds.py [--model starter | --scores FILE.npz] [--draws 20]

Only the tasks' training pools are read. A scores file holds `TASK_logit` and `TASK_truth` for each task.
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import kohate
from classifier.decisions.abuse import abuse_score
from classifier.decisions.fitting import fit_policy
from classifier.decisions.settings import DecisionSettings
from kohate.data.tasks import load_task
from kohate_core.labels import Labelled, LabelSpace

TASKS = ("kmhas-split", "unsmile-binary", "twitch")
LABELS_A_CLASS = (10, 50, 200)
RATES = (0.05, 0.15, 0.45, 0.75)
RAW_ROWS = 4000
SPACE = LabelSpace(("bad", "clean"), clean="clean")
Classes = tuple[np.ndarray, np.ndarray]
"""The log-odds of the abusive rows, and of the harmless ones."""


def scored_pools(model: str, scores: str | None) -> dict[str, Classes]:
    if scores:
        stored = np.load(scores)
        names = [key.removesuffix("_logit") for key in stored if key.endswith("_logit")]
        pools = {name: (stored[f"{name}_logit"], stored[f"{name}_truth"].astype(bool)) for name in names}
    else:
        classifier, pools = kohate.Classifier.load(model), {}
        for name in TASKS:
            table = load_task(name).train
            abuse = abuse_score(classifier.probabilities(list(table.texts)), classifier.space)
            pools[name] = logit(abuse), np.array(table.arrow["label"].to_pylist()) == "bad"
    return {name: (np.sort(odds[truth]), np.sort(odds[~truth])) for name, (odds, truth) in pools.items()}


def macro_f1(classes: Classes, rate: float, cuts: np.ndarray | float) -> np.ndarray:
    """On the whole pool, reweighted to `rate`."""
    recall, alarms = (1 - np.searchsorted(scores, cuts) / len(scores) for scores in classes)
    caught, held = rate * recall, rate * recall + (1 - rate) * alarms
    return np.asarray(caught / (held + rate) + (1 - held - rate + caught) / (2 - held - rate))


def cuts_of_one_draw(classes: Classes, labels: int, rate: float, seed: int) -> dict[str, float]:
    random = np.random.default_rng(seed)

    def drawn(*counts: int) -> np.ndarray:
        odds = np.concatenate(list(map(random.choice, classes, counts, strict=False)))
        return np.column_stack([odds, np.zeros_like(odds)])

    logits, abusive = drawn(labels, labels), np.arange(2 * labels) < labels
    rows = Labelled([""] * len(logits), np.column_stack([abusive, ~abusive]), SPACE, np.arange(len(logits)))
    traffic = drawn(count := random.binomial(RAW_ROWS, rate), RAW_ROWS - count)
    cuts = {"a score of 0.5": 0.0}
    for name, given in (("default", None), ("`abuse_rate` given", rate)):
        policy = fit_policy(logits, rows, DecisionSettings(abuse_rate=given), traffic=traffic)
        cuts[name] = logit(policy.review_threshold) * policy.temperature
    return cuts | {"Platt scaling and EM": em_cut(logits[:, :1], abusive, traffic[:, 0])}


def em_cut(labelled: np.ndarray, abusive: np.ndarray, odds: np.ndarray) -> float:
    """The usual estimate of a shifted class prior, and then the cut with the best expected macro-F1."""
    odds, rate = np.sort(odds)[::-1], 0.5
    calibrated = LogisticRegression().fit(labelled, abusive).decision_function(odds[:, None])
    for _ in range(50):
        abuse = expit(calibrated + logit(rate))
        rate = abuse.mean().clip(0.005, 0.995)
    caught, held = abuse.cumsum() / len(odds), np.arange(1, len(odds) + 1) / len(odds)
    return float(odds[(caught / (held + rate) + (1 - held - rate + caught) / (2 - held - rate)).argmax()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--scores")
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()
    pools = scored_pools(arguments.model, arguments.scores)
    print("| Labels a class | Threshold |", " | ".join(f"{rate:.0%} abuse" for rate in RATES), "|")
    print("|---" * (2 + len(RATES)) + "|")
    for labels in LABELS_A_CLASS:
        lost: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
        for classes in pools.values():
            for rate in RATES:
                best = macro_f1(classes, rate, classes[0]).max()
                for seed in range(arguments.draws):
                    for name, cut in cuts_of_one_draw(classes, labels, rate, seed).items():
                        lost[name][rate].append(100 * (best - macro_f1(classes, rate, cut)))
        for name, by_rate in lost.items():
            cells = (f"{np.mean(each):.1f} ({np.quantile(each, 0.9):.1f})" for each in by_rate.values())
            print(f"| {labels} | {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
