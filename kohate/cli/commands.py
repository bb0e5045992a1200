"""Each command calls the Python function of its name with the flags that were `given`, and prints."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

import kohate
from kohate.cli.flags import COMMON_FLAGS
from kohate.cli.output import counted, say, say_metrics, say_policy, say_words, show_prediction, show_views
from kohate_core.errors import KohateError

# A name whose ending is itself mistyped, such as 댓글.cvs, or a path such as data/comments.
_PATH = re.compile(r"[^\s:]+\.[A-Za-z]{2,7}|[\w.~-]*(?:[/\\][\w.-]+)*[/\\][A-Za-z][\w.-]+")


def demo(**given: Any) -> None:
    """Run the whole pipeline offline, on a bundled sample."""
    kohate.demo(**given)
    say(f"The model is in {given['out'] / 'model'}, and the report is {given['out'] / 'report.html'}.")
    say("The sample is model-written, so the report's scores say nothing of real comments.")


def run(out: Path, **given: Any) -> None:
    """Train a filter: masked LM, augmentation, MixText, a classifier and a report."""
    metrics = kohate.run(out=out, **given)
    say(f"The model is in {out / 'model'}.")
    say_metrics(metrics, out)


def mlm(out: Path, **given: Any) -> None:
    """Fine-tune a masked LM on raw comments."""
    figures = kohate.mlm(out=out, **given)
    say(
        f"Dev loss {figures['loss']:.3f}, perplexity {figures['perplexity']:.1f}, masked accuracy "
        f"{figures['masked_accuracy']:.1%}, after {figures['steps']:,} steps. The checkpoint is in {out}."
    )


def embed(out: Path, **given: Any) -> None:
    """Learn word vectors from raw comments."""
    figures = kohate.embed(out=out, **given)
    say(f"Learnt {figures['method']} vectors from {figures['texts']:,} comments. They are in {out}.")


def train(out: Path, **given: Any) -> None:
    """Train one classifier: a pretrained encoder, a TextCNN, the teacher or the linear baseline."""
    result = kohate.train(out=out, **given)
    if result["validation_rows"]:
        say(f"Macro-F1 {result['validation_macro_f1']:.3f} on {result['validation_rows']:,} validation rows.")
    say(f"The model is in {out}.")


def study(out: Path, **given: Any) -> None:
    """Run a resumable grid of methods, label budgets and seeds, and write its tables."""
    result = kohate.study(out=out, **given)
    say((out / "results.md").read_text(encoding="utf-8"))
    if result["failed"]:
        say(f"{result['failed']} runs failed. The same command tries them again.")
        raise SystemExit(1)


def predict(source: str, out: str | None = None, **given: Any) -> None:
    """Add a prediction, scores and an action to every row of a corpus, or judge one comment."""
    # With --out the argument is a file, so that a mistyped name is never written out as a comment.
    if out is None and (not source or (_is_comment(source) and not _PATH.fullmatch(source))):
        _predict_comment(source, given)
        return
    result = kohate.predict(source=source, out=out or "-", **given)
    actions = f"; {counted(result['actions'])}" if result["actions"] else ""
    say(f"Read and wrote {result['rows']:,} rows: {counted(result['labels'])}{actions}.", aside=True)


def _predict_comment(comment: str, given: dict[str, Any]) -> None:
    from kohate.commands.predict import require_categories

    if given["overwrite"] or any(given[name] not in (None, {}) for name in COMMON_FLAGS):
        raise KohateError(
            f"There is no file {comment}. "
            "One comment takes only --explain, --mask, --rules, --categories and --precision."
        )
    # Under an ASCII locale, Python hands over the bytes of a Korean argument undecoded.
    comment = comment.encode(errors="surrogateescape").decode(errors="replace")
    model = kohate.Classifier.load(given["model"], given["precision"])
    if given["categories"]:
        require_categories(model)
    explain = given["explain"] or model.space.clean is not None
    (answer,) = model.predict(comment, explain=explain, mask=given["mask"], rules=given["rules"])
    show_prediction(comment, answer, given["categories"])


def serve(**given: Any) -> None:
    """Answer requests for OpenAI's moderation API and Google's Perspective API."""
    kohate.serve(**given)


def evaluate(out: Path, **given: Any) -> None:
    """Report on a model: scores and checks from labelled rows, or the review load from raw ones."""
    say_metrics(kohate.evaluate(out=out, **given), out)


def calibrate(out: Path, **given: Any) -> None:
    """Copy a model with thresholds fitted to labelled rows, to your site's raw comments, or to both."""
    say_policy(kohate.calibrate(out=out, **given))
    say(f"The model is in {out}.")


def augment(source: str = "-", out: str = "-", **given: Any) -> None:
    """Write augmented views of a corpus. Given a comment, or at a terminal, show the edits."""
    is_terminal = source == "-" and sys.stdin.isatty()
    if out == "-" and not given["report"] and (is_terminal or _is_comment(source)):
        _augment_comments(None if is_terminal else source, given)
        return
    result = kohate.augment(source, out, **given)
    safety = "on" if result["label_safety"] else "off"
    say(
        f"Read {result['rows']:,} rows and wrote {result['views']:,} views, "
        f"{result['changed']:,} of them changed, with label safety {safety}.\n"
        f"Candidates refused: {counted(result['rejections']) or 'none'}.",
        aside=True,
    )


def _augment_comments(comment: str | None, given: dict[str, Any]) -> None:
    """Show the views of `comment`, or with none, of each line that is typed."""
    from kohate.config import Options, resolve

    options = cast(Options, {name: given[name] for name in COMMON_FLAGS})
    flags = {f"augment.{name}": given[name] for name in ("views", "rate", "protect")}
    config = resolve(options, flags, uses=("seed", "augment"))
    augmenter = kohate.Augmenter(given["model"], config.augment, config.seed, None, given["judge"])
    if comment is None:
        say("Type a comment and press Enter. Ctrl-D ends.", aside=True)
    for text in (line.rstrip("\n") for line in sys.stdin) if comment is None else [comment]:
        show_views(text, augmenter.views(text, explain=True)[0])


def suggest(out: str, **given: Any) -> None:
    """Write a workbook of what to label next and of likely label errors, which --train reads back."""
    result = kohate.suggest(out=out, **given)
    say(f"Wrote {counted(result)}. Fill in the label column, then give the file to --train.", aside=True)


def export(out: Path, **given: Any) -> None:
    """Export a model with a model card, checked against the source model."""
    result = kohate.export(out=out, **given)
    say(
        f"The export agrees with the model on {result['agreement']:.1%} of {result['texts']:,} comments, "
        f"and its scores differ by at most {result['largest_difference']:.2g}. It is in {out}."
    )


def neighbours(**given: Any) -> None:
    """List the words nearest to a word, such as the spellings of an insult."""
    say_words(kohate.neighbours(**given))


def analogy(**given: Any) -> None:
    """A is to B as C is to which words?"""
    say_words(kohate.analogy(**given))


def settings(
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="Show this recipe's values.")] = None,
) -> None:
    """List every setting with its value and its meaning, as Markdown."""
    from kohate.config import resolve
    from kohate_core.settings import as_markdown

    say(as_markdown(resolve({"recipe": recipe})))


def fetch(
    name: Annotated[str, Argument(help="A set or a task, such as beep, or open for all the open sets.")],
) -> None:
    """Download a public data set from its pinned commit, and print its licence."""
    say(f"{name} is in {kohate.fetch(name)}.")


def inspect(**given: Any) -> None:
    """Show rows, classes, lengths, duplicates and conflicting labels. --model adds unknown tokens."""
    from kohate.data.inspection import format_inspection

    say(format_inspection(kohate.inspect(**given)))


def _is_task(argument: str) -> bool:
    # A Korean comment is no task's name, and need not wait for the readers of files to be imported.
    if not argument.isascii():
        return False
    from kohate.data.tasks import TASKS

    return argument in TASKS


def _is_comment(argument: str) -> bool:
    # A mistyped file name should be an error, and not a comment.
    like_a_file = re.search(r"(?i)\.(txt|csv|tsv|jsonl?|parquet|xlsx?|gz)$|^hf://|^-$", argument)
    return (
        not like_a_file
        and not _is_task(argument)
        and not (len(os.fsencode(argument)) < 255 and Path(argument).exists())
    )


TRAINING = (demo, run, mlm, embed, train, study)
OTHERS = (predict, serve, evaluate, calibrate, augment, suggest, export, neighbours, analogy)
