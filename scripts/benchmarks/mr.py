"""Ten-fold cross-validation of Kim's `rand` TextCNN on the `mr` movie reviews."""

import tempfile

import numpy as np

import kohate
from kohate.data.tasks import load_task

KIM = {"variant": "rand", "widths": (3, 4, 5), "filters": 100, "random_width": 300, "dropout": 0.5}
KIM |= {"token_dropout": 0, "mean_path": False, "syllable_widths": (), "ngram_buckets": 0}
SETTINGS = {
    "textcnn": KIM | {"fit": {"epochs": 4, "learning_rate": 1e-3, "batch_size": 50}},
    "train": {"normalisation": "nfc", "hardening": False, "validation_share": 0},
}

if __name__ == "__main__":
    rows = load_task("mr").train.arrow
    folds = np.random.default_rng(0).permutation(len(rows)) % 10
    accuracies = []
    for fold in range(10):
        train, test = rows.filter(folds != fold), rows.filter(folds == fold)
        with tempfile.TemporaryDirectory() as out:
            kohate.train(train, out, test=test, classifier="textcnn", method="supervised", settings=SETTINGS)
            predictions = kohate.Classifier.load(out).predict(test["text"].to_pylist())
        accuracies.append(
            np.mean(
                [p.label == label for p, label in zip(predictions, test["label"].to_pylist(), strict=True)]
            )
        )
        print(f"fold {fold}: {accuracies[-1]:.1%}", flush=True)
    print(f"accuracy: {np.mean(accuracies):.1%} ± {np.std(accuracies, ddof=1):.1%}")
