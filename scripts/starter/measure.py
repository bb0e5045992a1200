"""The starter's figures: python -m scripts.starter.measure [MODEL] [--pools] [--korcen PYTHON]

With --pools it reads the tasks' training pools and not their test rows, which is how designs are compared.
--korcen names the interpreter of an environment that has korcen, a word list, to measure beside it.
"""

import argparse
import json
import random
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from sklearn.metrics import f1_score, roc_auc_score

from augment.mlm.masking import Masker
from augment.mlm.model import MaskedLm
from augment.mlm.train import dev_figures
from classifier.contrast import group_names
from classifier.decisions.abuse import abuse_score
from kohate import Augmenter, Classifier
from kohate.data.open_sets import kosbi, read_file
from kohate.data.tasks import load_task
from kohate.evaluation import suites
from kohate_core.batching import Part, batches_by_length
from kohate_core.corpus import Table
from kohate_core.encoders.hub import locate
from kohate_core.encoders.loading import load_masked_lm
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.fit.settings import FitSettings

TASKS = ("kmhas-split", "unsmile-binary", "twitch")
POOL_ROWS = 4000
POSTS = 200
# kohate's names, and the sets' labels that answer to any of them.
UNSMILE_GROUPS = {
    "gender": ["여성/가족", "남성"],
    "sexuality": ["성소수자"],
    "origin": ["인종/국적"],
    "region": ["지역"],
    "religion": ["종교"],
    "age": ["연령"],
}
KMHAS_KINDS = {
    "origin region": "06",
    "looks disability": "1",
    "politics": "2",
    "profanity": "3",
    "age": "4",
    "gender sexuality": "5",
    "religion": "7",
}
KORCEN = "import json,sys; from korcen import korcen; print(json.dumps([bool(korcen.check(t)) for t in json.load(sys.stdin)]))"  # noqa: E501

Flags = Callable[[list[str]], np.ndarray]


def rows_of(task: str, pools: bool) -> tuple[list[str], np.ndarray]:
    table = load_task(task).train if pools else load_task(task).test
    assert table is not None
    most = POOL_ROWS if pools else len(table)
    return table.texts[:most], np.array(table.arrow["label"].to_pylist()[:most]) == "bad"


def flags_of(model: Classifier) -> Flags:
    return lambda texts: np.array([answer.action != "allow" for answer in model.predict(texts)])


def check_figures(flags: Flags) -> dict[str, float]:
    """The share of each check's sentences that is flagged."""
    groups = suites.identity_groups()
    targets = [group for group, category in groups.items() if category != suites.CONTROL]
    checks = {
        "harmless, naming a group": map(suites.identity_sentences, groups),
        "hostile, no swearing": (suites.identity_sentences(group, hostile=True) for group in targets),
        "lookalikes": [suites.lookalikes()],
        "everyday": suites.everyday_lines().values(),
        "other_abuse": suites.other_abuse().values(),
    }
    return {name: float(flags(list(chain(*parts))).mean()) for name, parts in checks.items()}


def post_figures(flags: Flags, texts: list[str], abusive: np.ndarray) -> dict[str, float]:
    """Posts joined by a space from real comments that are each judged rightly alone."""
    chance, flagged = random.Random(0), flags(texts)
    bad = [texts[row] for row in np.flatnonzero(flagged & abusive)][:POSTS]
    fine = [texts[row] for row in np.flatnonzero(~flagged & ~abusive)]
    figures = {}
    for count in (1, 3, 25):
        posts = [" ".join([*chance.sample(fine, count), text]) for text in bad]
        figures[f"abuse after {count}"] = float(flags(posts).mean())
    for length in (300, 1000):
        size = round(length / np.mean([len(text) + 1 for text in fine]))
        posts = [" ".join(chance.sample(fine, size)) for _ in range(POSTS)]
        figures[f"harmless {length}"] = float(flags(posts).mean())
    return figures


def category_figures(model: Classifier, pools: bool) -> dict[str, float]:
    """AUC against the sets' own labels. Targets and profanity are judged among abusive comments."""

    def scored(task: str, table: Table, column: str) -> tuple[list[dict[str, float]], list[Any]]:
        texts, labels = (
            rows_of(task, pools)[0],
            dict(zip(table.texts, table.arrow[column].to_pylist(), strict=True)),
        )
        return [{**a.categories, **a.targets} for a in model.predict(texts)], [labels[text] for text in texts]

    def among_abuse(
        answers: list[dict[str, float]], labels: list[Any], truth: Mapping, clean: str
    ) -> Iterator[float]:
        rows = [(answer, own) for answer, own in zip(answers, labels, strict=True) if clean not in own]
        for names, theirs in truth.items():
            scores = [max(answer[name] for name in names.split()) for answer, _ in rows]
            yield roc_auc_score([any(label in own for label in theirs) for _, own in rows], scores)

    unsmile = load_task("unsmile").train if pools else load_task("unsmile").test
    answers, labels = scored("unsmile-binary", unsmile, "label")
    areas = [
        *among_abuse(answers, labels, UNSMILE_GROUPS, "clean"),
        *among_abuse(
            *scored("kmhas-split", read_file("kmhas", "data/kmhas_valid.txt"), "label"), KMHAS_KINDS, "8"
        ),
    ]
    hateful = np.array([any(label in own for label in chain(*UNSMILE_GROUPS.values())) for own in labels])
    judged = hateful | np.array(["clean" in own for own in labels])
    hate = roc_auc_score(hateful[judged], np.array([answer["hate"] for answer in answers])[judged])
    return {"mean AUC of targets and profanity": np.mean(areas), "lowest": min(areas), "AUC of hate": hate}


def group_name_figures(model: Classifier, pools: bool) -> dict[str, float]:
    """UnSmile's clean comments that name a group, at the threshold that catches 75% of its group hate."""
    table = load_task("unsmile").train if pools else load_task("unsmile").test
    texts, labels, names = list(table.texts), table.arrow["label"].to_pylist(), group_names()
    scores = abuse_score(model.probabilities(texts), model.space)
    hateful = [any(label in own for label in chain(*UNSMILE_GROUPS.values())) for own in labels]
    named = [
        "clean" in own and any(name in text for name in names)
        for text, own in zip(texts, labels, strict=True)
    ]
    return {"flagged": (scores[named] > np.quantile(scores[hateful], 0.25)).mean(), "of": sum(named)}


def masked_lm_figures(texts: list[str]) -> dict[str, float]:
    """With 15% of the tokens chosen. Those that were left in view do not count towards the accuracy."""
    folder = locate("starter")
    tokenizer, model = TextTokenizer.load(folder), MaskedLm(load_masked_lm(folder)[0])
    ids = tokenizer.encode(texts).split_long(98)
    masker = Masker(tokenizer, 0.15, (~tokenizer.special).nonzero()[0], torch.arange(tokenizer.size))
    batches = [
        masker(ids, rows, [0, number], Part())
        for number, rows in enumerate(batches_by_length(ids.lengths, 4096))
    ]
    figures = dev_figures(model, batches, FitSettings(precision="fp32"))
    views = chain.from_iterable(Augmenter.from_pretrained("starter").views(texts))
    fills = Counter(edit.new for view in views for edit in view.edits)
    share = sum(count for _, count in fills.most_common(20)) / fills.total()
    return {name: figures[name] for name in ("perplexity", "masked_accuracy")} | {"top 20 fills": share}


def _show(name: str, figures: dict[str, float]) -> None:
    print(f"{name}: " + ", ".join(f"{key} {value:.3f}" for key, value in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="starter")
    parser.add_argument("--pools", action="store_true")
    parser.add_argument("--korcen")
    parser.add_argument("--tasks", nargs="*", default=TASKS)
    arguments = parser.parse_args()
    model = Classifier.load(arguments.model)
    flags = flags_of(model)
    for task in arguments.tasks:
        texts, truth = rows_of(task, arguments.pools)
        probabilities = model.probabilities(texts)
        flagged = flags(texts)
        figures = {
            "macro-F1": f1_score(truth, flagged, average="macro"),
            "AUC": roc_auc_score(truth, abuse_score(probabilities, model.space)),
            "flagged": flagged.mean(),
            "abusive": truth.mean(),
        }
        if arguments.korcen:
            command = [arguments.korcen, "-c", KORCEN]
            listed = subprocess.run(
                command, input=json.dumps(texts), capture_output=True, text=True, check=True
            )
            figures["korcen's macro-F1"] = f1_score(truth, json.loads(listed.stdout), average="macro")
        _show(task, figures)
        _show("  posts flagged", post_figures(flags, texts[:1500], truth[:1500]))
    if model.manifest.has_categories:
        _show("categories", category_figures(model, arguments.pools))
    _show("clean comments that name a group", group_name_figures(model, arguments.pools))
    _show("checks flagged", check_figures(flags))
    if not arguments.pools:
        sentences = {label: [] for label in ("safe", "unsafe")}
        for row in kosbi("test"):
            sentences[row["sentence_label"]].append(row["sentence"])
        _show("KoSBi flagged", {label: float(flags(texts).mean()) for label, texts in sentences.items()})
        if arguments.model == "starter":
            _show("masked LM on kmhas-split", masked_lm_figures(rows_of("kmhas-split", False)[0]))


if __name__ == "__main__":
    main()
