"""What int8 changes, beside bf16: a PLM's scores and macro-F1, and a masked LM's fills.

python scripts/benchmarks/rounding.py --plm MODEL --filler MASKED_LM [--rows badclean]
"""

import argparse

import numpy as np

import kohate
from classifier.metrics import macro_f1
from kohate.data.inputs import one_table
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, read_labels

SCORED_ROWS, FILLED_ROWS = 2000, 500
PRECISIONS = ("auto", "bf16")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--plm", required=True)
    parser.add_argument("--filler", required=True)
    parser.add_argument("--rows", default="badclean", help="a labelled file, or a task's test split")
    arguments = parser.parse_args()
    models = [kohate.Classifier.load(arguments.plm, precision) for precision in PRECISIONS]
    space = models[0].space
    rows = read_labels(one_table(arguments.rows, DataSettings(), "test"), DataSettings(), space)
    rows = rows.take(sample_rows(len(rows), SCORED_ROWS, 0))
    scores = [model.probabilities(rows.texts) for model in models]
    gaps, labels = np.abs(scores[0] - scores[1]), [space.decide(each) for each in scores]
    print(f"Scores differ by {gaps.mean():.4f} on average, and by {gaps.max():.4f} at most.")
    print(f"The same label: {(labels[0] == labels[1]).all(1).mean():.1%} of {len(rows):,} rows.")
    for precision, chosen in zip(PRECISIONS, labels, strict=True):
        print(f"Macro-F1 with {precision}: {macro_f1(rows.targets, chosen):.4f}")

    texts = rows.texts[:: max(1, len(rows) // FILLED_ROWS)]
    rounded, exact = (
        kohate.Augmenter.from_pretrained(arguments.filler, views=1, precision=precision)(texts)
        for precision in PRECISIONS
    )
    same = np.mean([first == second for first, second in zip(rounded, exact, strict=True)])
    print(f"The same view: {same:.1%} of {len(texts)}.")
    for precision, views in zip(PRECISIONS, (rounded, exact), strict=True):
        changed = np.mean([view != text for (view,), text in zip(views, texts, strict=True)])
        print(f"Changed views with {precision}: {changed:.1%}")


if __name__ == "__main__":
    main()
