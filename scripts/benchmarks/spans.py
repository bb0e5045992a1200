"""How often a model's top span falls inside the span that KOLD's annotators marked.

python scripts/benchmarks/spans.py [MODEL] [--half even]

It needs `kohate data fetch kold_spans`. The method was developed on the even rows, so the odd rows are the
ones to report. Only rows whose labelled span is under half of the comment count, and of those the flagged.

It also prints what spans add to the CPU time of predicting long posts, joined from the flagged rows.
"""

import argparse
import json
import re
import time

import numpy as np

from kohate import Classifier
from kohate.data.catalogue import require


def labelled_characters(text: str, spans: str) -> np.ndarray:
    """The file joins a comment's spans with commas, and a span may hold a comma of its own."""
    inside = np.zeros(len(text), dtype=bool)
    for piece in [spans] if spans in text else spans.split(", "):
        if piece and (start := text.find(piece)) >= 0:
            inside[start : start + len(piece)] = True
    return inside


def short_span_rows(half: str) -> list[tuple[str, np.ndarray]]:
    rows = json.loads(require("kold_spans", "experiment/gs_kold_valid.json").read_text(encoding="utf-8"))
    marked = [
        (row["standard"], labelled_characters(row["standard"], row["OFF_span"] or ""))
        for row in rows[half == "odd" :: 2]
    ]
    return [(text, inside) for text, inside in marked if 0 < inside.mean() < 0.5]


def cpu_seconds(model: Classifier, posts: list[str], explain: bool) -> float:
    start = time.process_time()
    for post in posts:
        model.predict(post, explain=explain)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="starter")
    parser.add_argument("--half", choices=["odd", "even"], default="odd")
    arguments = parser.parse_args()
    model, rows = Classifier.load(arguments.model), short_span_rows(arguments.half)
    answers = model.predict([text for text, _ in rows], explain=True, mask=True)
    flagged = [(*row, answer) for row, answer in zip(rows, answers, strict=True) if answer.spans]
    tops = [inside[answer.spans[0].start : answer.spans[0].end] for _, inside, answer in flagged]
    unstarred = [answer.masked.replace("*", " ") for *_, answer in flagged]
    figures = {
        "The top span is wholly inside the labelled span": [top.all() for top in tops],
        "At least half of the top span is inside it": [top.mean() >= 0.5 for top in tops],
        "A word picked at random is wholly inside it": [
            np.mean([inside[word.start() : word.end()].all() for word in re.finditer(r"\w+", text)])
            for text, inside, _ in flagged
        ],
        "Share of a comment's characters that are starred": [
            answer.masked.count("*") / len(text) for text, _, answer in flagged
        ],
        "What is not starred would be allowed": [each.action == "allow" for each in model.predict(unstarred)],
    }
    print(
        f"{arguments.model} flags {len(flagged)} of the {len(rows)} {arguments.half} rows with a short span."
    )
    for name, values in figures.items():
        print(f"{name}: {np.mean(values):.1%}")
    comments = [text for text, *_ in flagged]
    for size in (20, 100):
        posts = ["\n".join(comments[start : start + size]) for start in range(0, len(comments), size)]
        plain, explained = (min(cpu_seconds(model, posts, on) for _ in range(3)) for on in (False, True))
        print(f"Posts of {size} abusive comments take {explained / plain:.1f} times as long with spans.")


if __name__ == "__main__":
    main()
