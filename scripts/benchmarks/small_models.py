"""The starter, a TextCNN and the linear model beside korcen and fastText, on the same news comments.

    python scripts/benchmarks/small_models.py --peers OTHER_ENV/bin/python

The other environment holds `korcen` and `fasttext`. Every side runs on one thread, with its model loaded.
Each figure is the best of three passes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"

import kohate
from kohate.data.tasks import load_task

PEERS = """
import json, sys, timeit
import fasttext
from korcen import korcen

texts = json.load(sys.stdin)
model = fasttext.train_supervised(sys.argv[1], minn=1, maxn=3, dim=16, thread=1, verbose=0)
for name, work in ("korcen", lambda rows: [korcen.check(t) for t in rows]), ("fastText", model.predict):
    seconds = min(timeit.repeat(lambda: work(texts), "import gc; gc.enable()", repeat=3, number=1))
    print(f"| {name} | {len(texts) / seconds:,.0f} | |")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", required=True)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--models", nargs="*", default=[], help="trained models to time too")
    arguments, task = parser.parse_args(), load_task("beep")
    texts = task.unlabeled[-1].texts[: arguments.rows]
    print("| Model | Comments/s | Without sentences, normalising or decisions |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        models = {"starter": kohate.Classifier.load("starter")}
        models |= {name: kohate.Classifier.load(name) for name in arguments.models}
        for kind in ("linear", "textcnn"):
            settings = {"train.blend": 0, "textcnn.fit.max_steps": 5, "embed.max_texts": 2000}
            kohate.train(
                "beep",
                Path(scratch, kind),
                classifier=kind,
                method="supervised",
                labels_per_class=200,
                settings=settings,
            )
            models[kind] = kohate.Classifier.load(Path(scratch, kind))
        for name, model in models.items():
            rates = []
            for work in (model.predict, model.scorer.logits):
                seconds = min(
                    timeit.repeat(partial(work, texts), "import gc; gc.enable()", repeat=3, number=1)
                )
                rates.append(f"{len(texts) / seconds:,.0f}")
            print(f"| {name} | {' | '.join(rates)} |", flush=True)
        rows = (f"__label__{row['label']} {row['text']}\n" for row in task.train.arrow.to_pylist())
        Path(scratch, "train.txt").write_text("".join(rows), encoding="utf-8")
        command = [arguments.peers, "-c", PEERS, Path(scratch, "train.txt")]
        subprocess.run(command, input=json.dumps(texts), text=True, check=True)


if __name__ == "__main__":
    main()
