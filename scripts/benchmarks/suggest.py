"""Labelling what `suggest` picks, against labelling as many random comments, on traffic with 10% abuse.

    python scripts/benchmarks/suggest.py [--tasks twitch FILE] [--seeds 3] [--labels 100] [--count 200]

Each task's training pool is cut into a balanced labelled file, raw traffic and rows to score on. No test
split is read. The scored rows are weighted to 10% abuse, so that every abusive row left over counts.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas
from sklearn.metrics import average_precision_score, f1_score

import kohate
from classifier.decisions.abuse import abuse_score, is_abusive
from kohate.data.inputs import one_table
from kohate_core.corpus import DataSettings

ABUSE_RATE = 0.1


def cut(pool: pandas.DataFrame, labels: int, seed: int) -> list[pandas.DataFrame]:
    """The labelled file, the traffic and the rows to score on."""
    shuffled = pool.sample(frac=1, random_state=seed)
    bad, clean = (shuffled[shuffled["label"] == name] for name in ("bad", "clean"))
    clean_end = labels + (len(clean) - labels) * 3 // 5
    bad_end = labels + round((clean_end - labels) * ABUSE_RATE / (1 - ABUSE_RATE))
    parts = [(0, labels, 0, labels), (labels, bad_end, labels, clean_end), (bad_end, None, clean_end, None)]
    return [pandas.concat([bad[a:b], clean[c:d]]).sample(frac=1, random_state=seed) for a, b, c, d in parts]


def trained(
    rows: pandas.DataFrame, traffic: pandas.DataFrame, out: Path, kind: str, seed: int
) -> kohate.Classifier:
    raw = traffic[["text"]]
    kohate.train(
        rows.reset_index(drop=True), out, unlabeled=raw.reset_index(drop=True), classifier=kind, seed=seed
    )
    return kohate.Classifier.load(out)


def scores(model: kohate.Classifier, rows: pandas.DataFrame) -> tuple[float, float, float]:
    """Macro-F1 at the model's own threshold, average precision, and the share that is held."""
    truth = (rows["label"] == "bad").to_numpy()
    weights = np.where(truth, ABUSE_RATE / truth.sum(), (1 - ABUSE_RATE) / (~truth).sum())
    probabilities = model.probabilities(rows["text"].tolist())
    held = is_abusive(model.policy.choose(probabilities, model.space), model.space)
    return (
        f1_score(truth, held, average="macro", sample_weight=weights),
        average_precision_score(truth, abuse_score(probabilities, model.space), sample_weight=weights),
        weights @ held,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=["twitch", "kmhas-split", "unsmile-binary"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--labels", type=int, default=100, help="of each class, to begin with")
    parser.add_argument("--count", type=int, default=200, help="how many more are labelled")
    parser.add_argument("--classifier", default="teacher")
    arguments = parser.parse_args()
    print("| Task | Added | Macro-F1 | By seed | Average precision | Held |\n|---|---|---|---|---|---|")
    for task in arguments.tasks:
        pool = one_table(task, DataSettings()).arrow.to_pandas().drop_duplicates("text")
        results = defaultdict(list)
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            labelled, traffic, scored = cut(pool, arguments.labels, seed)
            with tempfile.TemporaryDirectory() as folder:
                first = trained(labelled, traffic, Path(folder, "first"), arguments.classifier, seed)
                results["nothing"].append(scores(first, scored))
                raw = traffic[["text"]].reset_index(names="id")
                sheet = kohate.suggest(
                    first, labelled.reset_index(drop=True), unlabeled=raw, count=arguments.count
                )
                picked = sheet.dropna(subset="id")
                added = {
                    "random": traffic.head(arguments.count),
                    "suggested": traffic.loc[picked["id"].tolist()].assign(to_do=picked["to_do"].tolist()),
                }
                for name, rows in added.items():
                    more = pandas.concat([labelled, rows])
                    model = trained(more, traffic, Path(folder, name), arguments.classifier, seed)
                    results[name].append(scores(model, scored))
        for name, runs in results.items():
            f1, precision, held = np.mean(runs, axis=0)
            by_seed = ", ".join(f"{run[0]:.3f}" for run in runs)
            print(f"| `{task}` | {name} | {f1:.3f} | {by_seed} | {precision:.3f} | {held:.1%} |", flush=True)


if __name__ == "__main__":
    main()
