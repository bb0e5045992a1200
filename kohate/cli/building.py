"""The commands that train something."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import kohate
from kohate.cli import options as flag
from kohate.cli.options import with_common_options
from kohate.cli.output import say, say_metrics


@with_common_options
def demo(
    out: flag.OutFolder = Path("kohate-demo"), overwrite: flag.Overwrite = False, **options: Any
) -> None:
    """Run the whole pipeline offline, on a bundled sample."""
    kohate.demo(out, overwrite=overwrite, **options)
    say(f"The model is in {out / 'model'}, and the report is {out / 'report.html'}.")
    say("The sample is model-written, so the report's scores say nothing of real comments.")


@with_common_options
def run(
    out: flag.OutFolder,
    train: Annotated[
        str | None, Option(metavar="FILE", help="Labelled comments, or a task. With none, it only adapts.")
    ] = None,
    unlabeled: flag.Unlabeled = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Labelled rows to report on.")] = None,
    validation: flag.Validation = None,
    background: flag.Background = None,
    model: flag.Pretrained = None,
    start_from: flag.StartFrom = None,
    labels_per_class: flag.Budget = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Train a filter: masked LM, augmentation, MixText, a classifier and a report."""
    options |= {"unlabeled": unlabeled, "test": test, "validation": validation, "background": background}
    options["start_from"] = start_from
    metrics = kohate.run(
        train, out, model=model, labels_per_class=labels_per_class, overwrite=overwrite, **options
    )
    say(f"The model is in {out / 'model'}.")
    say_metrics(metrics, out)


@with_common_options
def mlm(
    corpus: flag.Corpus,
    out: flag.OutFolder,
    model: flag.Pretrained = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="Stop after N steps.")] = None,
    test: flag.KeptOut = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Fine-tune a masked LM on raw comments."""
    figures = kohate.mlm(
        corpus, out, model=model, max_steps=max_steps, test=test, overwrite=overwrite, **options
    )
    say(
        f"Dev loss {figures['loss']:.3f}, perplexity {figures['perplexity']:.1f}, masked accuracy "
        f"{figures['masked_accuracy']:.1%}, after {figures['steps']:,} steps. The checkpoint is in {out}."
    )


@with_common_options
def embed(
    corpus: flag.Corpus,
    out: flag.OutFolder,
    method: Annotated[
        Literal["fasttext", "skipgram", "cbow", "elmo"] | None, Option(help="Default fasttext.")
    ] = None,
    test: flag.KeptOut = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Learn word vectors from raw comments."""
    figures = kohate.embed(corpus, out, method=method, test=test, overwrite=overwrite, **options)
    say(f"Learnt {figures['method']} vectors from {figures['texts']:,} comments. They are in {out}.")


@with_common_options
def train(
    train: flag.Train,
    out: flag.OutFolder,
    unlabeled: flag.Unlabeled = None,
    classifier: Annotated[
        Literal["plm", "textcnn", "teacher", "linear"] | None, Option(help="Default plm.")
    ] = None,
    method: Annotated[
        Literal["supervised", "tmix", "mixtext"] | None, Option(help="Default mixtext, given unlabeled text.")
    ] = None,
    model: flag.Pretrained = None,
    vectors: Annotated[Path | None, Option(help="A folder of `kohate embed`, or a vector file.")] = None,
    views: Annotated[
        list[str] | None, Option(metavar="FILE", help="Views of the training text. Repeatable.")
    ] = None,
    teacher: Annotated[
        Path | None, Option(metavar="MODEL", help="Distil this model over the unlabeled text.")
    ] = None,
    validation: flag.Validation = None,
    test: flag.KeptOut = None,
    background: flag.Background = None,
    start_from: flag.StartFrom = None,
    labels_per_class: flag.Budget = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Train one classifier: a pretrained encoder, a TextCNN, the teacher or the linear baseline."""
    options |= {"unlabeled": unlabeled, "test": test, "validation": validation, "background": background}
    options["start_from"] = start_from
    options |= {
        "classifier": classifier,
        "method": method,
        "model": model,
        "labels_per_class": labels_per_class,
    }
    result = kohate.train(
        train, out, vectors=vectors, views=views, teacher=teacher, overwrite=overwrite, **options
    )
    if result["validation_rows"]:
        say(f"Macro-F1 {result['validation_macro_f1']:.3f} on {result['validation_rows']:,} validation rows.")
    say(f"The model is in {out}.")


@with_common_options
def study(
    spec: Annotated[Path, Argument(metavar="SPEC.toml", help="The methods, label budgets and seeds.")],
    out: flag.OutFolder,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Run a resumable grid of methods, label budgets and seeds, and write its tables."""
    result = kohate.study(spec, out, overwrite=overwrite, **options)
    say((out / "results.md").read_text(encoding="utf-8"))
    if result["failed"]:
        say(f"{result['failed']} runs failed. The same command tries them again.")
        raise SystemExit(1)


COMMANDS = (demo, run, mlm, embed, train, study)
