"""The macro-F1 that the default threshold loses to the best one, over many draws of labels and traffic.

    python scripts/benchmarks/thresholds.py [--chat FOLDER] [--draws 4]

Each draw trains a logistic regression on n-grams and the starter's score. Only training pools are read.
`--chat` adds a site with traffic of its own: a folder with `train.csv` and `raw.txt.gz`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import kohate
from classifier.decisions.fitting import fit_policy
from classifier.decisions.settings import DecisionSettings
from classifier.reference import without_tone
from kohate.data.tasks import load_task
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, Table, read_table
from kohate_core.labels import Labelled, LabelSpace

RATES = {"twitch": (0.03, 0.12), "kmhas-split": (0.05, 0.15, 0.44), "unsmile-binary": (0.75,)}
LABELS_A_CLASS = (10, 50, 200)
PICKS = ("at random", "blatant abuse", "blatant abuse and near misses")
POOL_ROWS, RAW_ROWS = 4000, 3000
SPACE = LabelSpace(("bad", "clean"), clean="clean")


class Pool(NamedTuple):
    features: sparse.csr_matrix
    starter: np.ndarray
    abusive: np.ndarray

    @classmethod
    def of(cls, table: Table) -> Pool:
        rows = sample_rows(len(table), POOL_ROWS, seed=0)
        texts = table.texts.take(rows)
        starter = kohate.Classifier.load("starter").logits(texts) @ [1.0, -1.0]
        ngrams = HashingVectorizer(analyzer="char_wb", ngram_range=(1, 3), n_features=2**15).transform(texts)
        labels = table.arrow["label"].take(rows).to_pylist() if "label" in table.columns else []
        features = sparse.hstack([2 * ngrams, starter[:, None]], format="csr")
        return cls(features, starter, np.array(labels) == "bad")


def picked(pool: Pool, count: int, how: str, random: np.random.Generator) -> np.ndarray:
    """Rows to label. A comment is the likelier to be reported, the higher the starter scores it."""
    abusive, clean = np.flatnonzero(pool.abusive), np.flatnonzero(~pool.abusive)
    blatancy = (pool.starter - np.median(pool.starter[abusive])) / pool.starter[abusive].std()
    weights = (
        np.ones(len(abusive)) if how == PICKS[0] else expit(3 * (blatancy[abusive] - 0.5)),
        np.exp(blatancy[clean]) if how == PICKS[2] else np.ones(len(clean)),
    )
    # Most of the abuse stays unlabeled, to measure on.
    count = min(count, len(abusive) // 3)
    classes = zip((abusive, clean), weights, strict=True)
    return np.concatenate([random.choice(rows, count, replace=False, p=w / w.sum()) for rows, w in classes])


def macro_f1(scores: np.ndarray, abusive: np.ndarray, rate: float, cuts: np.ndarray | float) -> np.ndarray:
    """Reweighted to `rate`."""
    classes = np.sort(scores[abusive]), np.sort(scores[~abusive])
    recall, alarms = (1 - np.searchsorted(each, cuts) / len(each) for each in classes)
    caught, held = rate * recall, rate * recall + (1 - rate) * alarms
    return np.asarray(caught / (held + rate) + (1 - held - rate + caught) / (2 - held - rate))


def losses(
    pool: Pool, raw: Pool | None, rates: tuple[float, ...], count: int, how: str, seed: int
) -> Iterator[tuple[str, float, float]]:
    """For each rule and rate, the points of macro-F1 that it loses in one draw."""
    random = np.random.default_rng([seed, count])
    rows = picked(pool, count, how, random)
    features, truth = pool.features[rows], pool.abusive[rows]
    model = LogisticRegression(max_iter=500).fit(features, truth)
    scores = model.decision_function(pool.features)
    scores[rows] = cross_val_predict(model, features, truth, method="decision_function")
    labelled = Labelled([""] * len(rows), np.column_stack([truth, ~truth]), SPACE, rows)
    for rate in rates:
        if raw is None:
            classes = np.flatnonzero(pool.abusive), np.flatnonzero(~pool.abusive)
            size = min(RAW_ROWS, len(classes[0]) / rate, len(classes[1]) / (1 - rate))
            shares = zip(classes, (rate, 1 - rate), strict=True)
            drawn = np.concatenate([random.permutation(each)[: int(size * share)] for each, share in shares])
            traffic, starter = scores[drawn], pool.starter[drawn]
        else:
            traffic, starter = model.decision_function(raw.features), raw.starter
        cuts = {"a score of 0.5": 0.0}
        for name, given, floor in [
            ("**default**", None, without_tone(starter, pool.starter[rows][~truth])),
            ("without the starter", None, None),
            ("`abuse_rate` given", rate, None),
        ]:
            logits, outputs = (np.column_stack([each, 0 * each]) for each in (scores[rows], traffic))
            policy = fit_policy(
                logits, labelled, DecisionSettings(abuse_rate=given), traffic=outputs, starter=floor
            )
            cuts[name] = logit(policy.review_threshold) * policy.temperature
        best = macro_f1(scores, pool.abusive, rate, scores).max()
        for name, cut in cuts.items():
            yield name, rate, 100 * float(best - macro_f1(scores, pool.abusive, rate, cut))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chat", type=Path)
    parser.add_argument("--draws", type=int, default=4)
    arguments = parser.parse_args()
    sites: dict[str, tuple[Pool, Pool | None, tuple[float, ...]]] = {}
    if arguments.chat:
        pool, raw = (
            Pool.of(read_table(arguments.chat / name, DataSettings())) for name in ("train.csv", "raw.txt.gz")
        )
        sites["chat"] = pool, raw, (float(pool.abusive.mean()),)
    sites |= {name: (Pool.of(load_task(name).train), None, rates) for name, rates in RATES.items()}
    lost: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for how, site, count, seed in product(PICKS, sites, LABELS_A_CLASS, range(arguments.draws)):
        for rule, rate, loss in losses(*sites[site], count, how, seed):
            lost[how, rule][f"`{site.split('-')[0]}` {rate:.0%}"].append(loss)
    columns = list(next(iter(lost.values())))
    print("| Labels | Threshold |", " | ".join(columns), "|\n" + "|---" * (2 + len(columns)) + "|")
    for (how, rule), cells in lost.items():
        print(f"| {how} | {rule} |", " | ".join(f"{np.mean(each):.1f}" for each in cells.values()), "|")


if __name__ == "__main__":
    main()
