"""The commands that use a model or look at data."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from typer import Argument, Option, Typer

import kohate
from kohate.cli import options as flag
from kohate.cli.options import with_common_options
from kohate.cli.output import counted, say, show_views

VectorsPath = Annotated[
    Path, Argument(metavar="VECTORS", help="A folder of `kohate embed`, or a vector file.")
]
Count = Annotated[int, Option(help="How many words to list.")]


@with_common_options
def augment(
    source: Annotated[
        str, Argument(metavar="FILE|TEXT", help="A corpus, - for standard input, or one comment.")
    ] = "-",
    model: Annotated[str, Option(metavar="NAME", help="A masked LM: a folder or a hub name.")] = "starter",
    out: flag.OutFile = "-",
    views: Annotated[int | None, Option(metavar="N", help="Views of each row. Default 2.")] = None,
    rate: Annotated[
        float | None, Option(metavar="R", help="The share of tokens to mask. Default 0.1.")
    ] = None,
    protect: Annotated[
        list[str] | None, Option(metavar="WORD", help="Never edit this word. Repeatable.")
    ] = None,
    judge: Annotated[
        Path | None, Option(metavar="MODEL", help="Refuse views whose predicted label moves.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")] = None,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Write augmented views of a corpus. Given a comment, or at a terminal, show the edits."""
    typing = source == "-" and sys.stdin.isatty()
    if out == "-" and not report and (typing or flag.is_comment(source)):
        from kohate.config import Options, resolve

        flags = {"augment.views": views, "augment.rate": rate, "augment.protect": protect}
        config = resolve(cast(Options, options), flags, uses=("seed", "augment"))
        augmenter = kohate.Augmenter(model, config.augment, config.seed, None, judge)
        if typing:
            say("Type a comment and press Enter. Ctrl-D ends.", aside=True)
        for text in (line.rstrip("\n") for line in sys.stdin) if typing else [source]:
            show_views(text, augmenter.views(text, explain=True)[0])
        return
    options |= {"views": views, "rate": rate, "protect": protect, "judge": judge, "report": report}
    result = kohate.augment(source, out, model=model, overwrite=overwrite, **options)
    safety = "on" if result["label_safety"] else "off"
    say(
        f"Read {result['rows']:,} rows and wrote {result['views']:,} views, "
        f"{result['changed']:,} of them changed, with label safety {safety}.\n"
        f"Candidates refused: {counted(result['rejections']) or 'none'}.",
        aside=True,
    )


@with_common_options
def suggest(
    model: flag.Model,
    train: flag.Train,
    out: flag.OutFile,
    unlabeled: flag.Unlabeled = None,
    test: flag.KeptOut = None,
    count: Annotated[int, Option(metavar="N", min=0, help="How many comments to offer for labelling.")] = 200,
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Write a workbook of what to label next and of likely label errors, which --train reads back."""
    result = kohate.suggest(
        model, train, out, unlabeled=unlabeled, test=test, count=count, overwrite=overwrite, **options
    )
    say(f"Wrote {counted(result)}. Fill in the label column, then give the file to --train.", aside=True)


def export(
    model: flag.Model,
    out: flag.OutFolder,
    format: Annotated[Literal["onnx", "transformers"], Option(help="transformers takes a PLM.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Quantise the ONNX model's weights.")] = False,
    check: Annotated[str | None, Option(metavar="FILE", help="Comments to compare the export on.")] = None,
    overwrite: flag.Overwrite = False,
) -> None:
    """Export a model with a model card, checked against the source model."""
    result = kohate.export(model, out, format=format, int8=int8, check=check, overwrite=overwrite)
    say(
        f"The export agrees with the model on {result['agreement']:.1%} of {result['texts']:,} comments, "
        f"and its scores differ by at most {result['largest_difference']:.2g}. It is in {out}."
    )


def _say_words(words: list[tuple[str, float]]) -> None:
    say("\n".join(f"{word}\t{cosine:.3f}" for word, cosine in words))


def neighbours(vectors: VectorsPath, word: str, count: Count = 10) -> None:
    """List the words nearest to a word, such as the spellings of an insult."""
    _say_words(kohate.neighbours(vectors, word, count))


def analogy(vectors: VectorsPath, a: str, b: str, c: str, count: Count = 10) -> None:
    """A is to B as C is to which words?"""
    _say_words(kohate.analogy(vectors, a, b, c, count))


def settings(
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="Show this recipe's values.")] = None,
) -> None:
    """List every setting with its value and its meaning, as Markdown."""
    from kohate.config import resolve
    from kohate_core.settings import as_markdown

    say(as_markdown(resolve({"recipe": recipe})))


data = Typer(
    help="Fetch public data sets, and look into a corpus.", no_args_is_help=True, rich_markup_mode=None
)


@data.command()
def fetch(
    name: Annotated[str, Argument(help="A set or a task, such as beep, or open for all the open sets.")],
) -> None:
    """Download a public data set from its pinned commit, and print its licence."""
    say(f"{name} is in {kohate.fetch(name)}.")


@data.command()
@with_common_options
def inspect(file: flag.File, model: flag.Pretrained = None, **options: Any) -> None:
    """Show rows, classes, lengths, duplicates and conflicting labels. --model adds unknown tokens."""
    from kohate.data.inspection import format_inspection

    say(format_inspection(kohate.inspect(file, model=model, **options)))


COMMANDS = (augment, suggest, export, neighbours, analogy, settings)
