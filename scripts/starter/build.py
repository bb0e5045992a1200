"""Build the starter: python -m scripts.starter.build WORK [--out data/starter]

It reads the open sets that `kohate data fetch` downloads. If it is stopped, the same command goes on from
the checkpoints in WORK.
"""

import argparse
import logging
import shutil
from pathlib import Path

from classifier.decisions.policy import Policy
from classifier.manifest import Manifest
from classifier.model import save_seen
from classifier.networks.scoring import save_network
from classifier.posts import NEW_MODELS
from kohate.data.open_sets import Row
from kohate_core.encoders.loading import load_masked_lm
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.storage.atomic import write_json
from kohate_core.storage.bundle import bundled
from scripts.starter.distil import Budget, as_classifier, student_lessons, train_student, train_teacher
from scripts.starter.graph import write_graph
from scripts.starter.lessons import (
    NORMALISATION,
    SIDE_OUTPUTS,
    Lessons,
    contrast_rows,
    normalise,
    open_labels,
)
from scripts.starter.open_text import open_rows
from scripts.starter.pretrain import Design, encode_groups, pretrain, starter_tokenizer


def build_masked_lm(sources: dict[str, list[Row]], work: Path) -> Path:
    folder, design = work / "masked-lm", Design()
    if not (work / "masked-lm.json").is_file():
        texts = {name: [row.text for row in rows] for name, rows in sources.items()}
        tokenizer = starter_tokenizer(texts, design.shape.vocabulary)
        model, figures = pretrain(*encode_groups(texts, tokenizer), tokenizer, design, work / "pretraining")
        model.save_pretrained(folder)
        tokenizer.pretrained.save_pretrained(folder)
        write_json(work / "masked-lm.json", figures)
    return folder


def save_masked_lm(source: Path, folder: Path) -> None:
    """In half precision, to keep the wheel small."""
    load_masked_lm(source)[0].half().save_pretrained(folder)
    TextTokenizer.load(source).pretrained.save_pretrained(folder)


def build_filter(sources: dict[str, list[Row]], masked_lm: Path, work: Path, folder: Path) -> None:
    budget, labelled = Budget(), list(open_labels(sources))
    teacher = train_teacher(masked_lm, Lessons.of([*labelled, *contrast_rows(sources, 0)]), budget, work)
    student = train_student(teacher, student_lessons(teacher, sources, masked_lm, budget), budget, work)
    folder.mkdir(parents=True)
    save_network(as_classifier(student), folder)
    write_graph(folder)
    save_seen((text for row in labelled for text in (row.text, normalise(row.text))), folder)
    Manifest(
        kind="plm",
        labels=("bad", "clean"),
        multi_label=False,
        clean_label="clean",
        normalisation=NORMALISATION,
        policy=Policy(review_threshold=0.5),
        posts=NEW_MODELS,
        side_outputs=SIDE_OUTPUTS,
        record={"description": "The starter, a small encoder with an n-gram path, trained on open data"},
    ).save(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--out", type=Path, default=bundled("starter"))
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    sources, draft = open_rows(), arguments.work / "draft"
    masked_lm = build_masked_lm(sources, arguments.work)
    shutil.rmtree(draft, ignore_errors=True)
    save_masked_lm(masked_lm, draft / "masked-lm")
    build_filter(sources, masked_lm, arguments.work, draft / "filter")
    shutil.copytree(draft, arguments.out, copy_function=shutil.copyfile, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
