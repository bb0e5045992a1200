"""What every launch in these tests does. Run as `work.py BASE_MODEL OUT`, alone or on two ranks."""

import sys
from pathlib import Path

import kohate
from kohate_core.runtime.ranks import on_first_rank
from tests.support import COMMENTS, LABELLED, QUICK, TEST, UNLABELED, read_csv, write_csv

EXACT = QUICK | {"plm.dropout": 0, "mlm.fit.learning_rate": 1e-3, "plm.fit.learning_rate": 1e-3}
# A rate this high makes the dev loss rise at once, so the run stops at its second evaluation, step 4.
STOPPING = {
    "mlm.fit.max_steps": 20,
    "mlm.fit.evaluations": 10,
    "fit.patience": 1,
    "mlm.fit.learning_rate": 5.0,
}
STOPPING |= {"fit.warmup": 1.0, "fit.save_seconds": 0}


def work(base, out):
    kohate.mlm(UNLABELED, out / "mlm", model=base, settings=EXACT | {"mlm.fit.accumulation": 2})
    kohate.mlm(UNLABELED, out / "stopped", model=base, settings=QUICK | STOPPING)
    kohate.train(LABELLED, out / "plm", model=base, settings=EXACT)
    with_starter = QUICK | {"train.start_from": "starter"}
    kohate.train(LABELLED, out / "mixtext", unlabeled=UNLABELED, model=base, settings=with_starter)
    kohate.train(LABELLED, out / "textcnn", unlabeled=UNLABELED, classifier="textcnn", settings=QUICK)

    eleven = on_first_rank(
        lambda: write_csv(out / "eleven.csv", [row.values() for row in read_csv(TEST)[:11]])
    )
    kohate.predict(out / "plm", eleven, out / "predictions.jsonl")
    kohate.evaluate(out / "plm", eleven, out / "evaluation", settings={"report.checks": False})
    rows = [f"{text} {number}" for number in range(3) for text in COMMENTS]
    kohate.augment(rows, out / "views.jsonl", model=base, views=3, settings={"augment.min_probability": 0})


if __name__ == "__main__":
    work(*map(Path, sys.argv[1:]))
