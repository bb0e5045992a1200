"""kohate's augmenter beside its `reference` settings and nlpaug, with one masked LM and one edit rate.

    python scripts/benchmarks/augmenters.py --judge MODEL --nlpaug OTHER_ENV/bin/python

The model is a BERT because nlpaug does not know SentencePiece's word marker.
The judge is a kohate model that was not trained on the rows, and it takes no part in the filtering.
"""

import argparse
import json
import subprocess
import time
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

import kohate
from augment.edits import splice
from kohate.config import resolve
from kohate.data.inputs import one_table
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings


def changed_characters(source: str, view: str) -> int:
    blocks = SequenceMatcher(None, source, view, autojunk=False).get_opcodes()
    return sum(max(b - a, d - c) for kind, a, b, c, d in blocks if kind != "equal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--judge", required=True)
    parser.add_argument("--nlpaug", help="a Python that has nlpaug")
    parser.add_argument("--model", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--rows", default="badclean", help="a labelled file, or a task's test split")
    parser.add_argument("--views", type=int, default=4)
    arguments = parser.parse_args()
    table = one_table(arguments.rows, DataSettings(), "test")
    rows = table.arrow.take(sample_rows(len(table), 500, seed=0))
    texts, labels = rows["text"].to_pylist(), rows["label"].to_pylist()
    judge = kohate.Classifier.load(arguments.judge)
    if judge.seen(texts).any():
        parser.error("the judge was trained on some of these rows")
    verdicts = judge.probabilities(texts).argmax(1)

    def report(name: str, views: list[list[str]], seconds: float, damaged: int) -> None:
        pairs = [(text, view) for text, row in zip(texts, views, strict=True) for view in row]
        flipped = (
            judge.probabilities([view for _, view in pairs]).argmax(1).reshape(len(texts), -1)
            != verdicts[:, None]
        )
        error = 1.96 * flipped.mean(1).std() / len(texts) ** 0.5
        edited = sum(changed_characters(*pair) for pair in pairs) / sum(len(text) for text, _ in pairs)
        changed = np.mean([text != view for text, view in pairs])
        cells = [f"{len(pairs):,}", f"{changed:.1%}", f"{edited:.1%}", f"{damaged / len(pairs):.1%}"]
        cells += [f"{flipped.mean():.1%} ± {error:.1%}", f"{len(pairs) / seconds:.1f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print(
        "| Augmenter | Views | Changed | Characters edited | Damaged outside edits | Label flips | Views/s |"
    )
    print("|---" * 7 + "|")
    for name, recipe in (("kohate", None), ("`reference`", "reference")):
        settings = resolve({"recipe": recipe}).augment.model_dump() | {"views": arguments.views}
        augmenter = kohate.Augmenter.from_pretrained(arguments.model, labelled=rows, **settings)
        started = time.perf_counter()
        views = augmenter.views(texts, labels if settings["label_safety"] else None)
        seconds = time.perf_counter() - started
        damaged = sum(
            splice(text, view.edits) != view.text
            for text, row in zip(texts, views, strict=True)
            for view in row
        )
        report(name, [[view.text for view in row] for row in views], seconds, damaged)
    if arguments.nlpaug:
        command = [arguments.nlpaug, str(Path(__file__).with_name("run_nlpaug.py")), arguments.model]
        done = subprocess.run(command, input=json.dumps(texts), stdout=subprocess.PIPE, text=True, check=True)
        result = json.loads(done.stdout.splitlines()[-1])
        damaged = sum(text != rebuilt for text, rebuilt in zip(texts, result["unedited"], strict=True))
        report("nlpaug", [[view] for view in result["views"]], result["seconds"], damaged)


if __name__ == "__main__":
    main()
