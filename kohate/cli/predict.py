"""`kohate predict`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import kohate
from kohate.cli import options as flag
from kohate.cli.options import is_comment, with_common_options
from kohate.cli.output import counted, say
from kohate_core.errors import KohateError

if TYPE_CHECKING:
    from classifier.prediction import Prediction

# A name whose ending is itself mistyped, such as 댓글.cvs, or a path such as data/comments.
_PATH = re.compile(r"[^\s:]+\.[A-Za-z]{2,7}|[\w.~-]*(?:[/\\][\w.-]+)*[/\\][A-Za-z][\w.-]+")
RulesFile = Annotated[
    Path | None,
    Option("--rules", metavar="FILE", help="A table of `phrase` and `action`: block, review or allow."),
]


@with_common_options
def predict(
    model: flag.Model,
    source: Annotated[
        str,
        Argument(metavar="FILE|COMMENT", help="A corpus file, a task, - for standard input, or one comment."),
    ],
    out: Annotated[
        str | None,
        Option("--out", metavar="FILE", help="Its extension picks the format; - is standard output."),
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add `spans`: what caused each flag.")] = False,
    mask: Annotated[bool, Option("--mask", help="Add `masked`: the text with those spans starred.")] = False,
    rules: RulesFile = None,
    categories: Annotated[
        bool,
        Option("--categories", help="Add `categories` and `targets`: the kind of abuse, and its subject."),
    ] = False,
    precision: Annotated[
        Literal["auto", "bf16", "fp32"], Option(help="A PLM's numbers. auto may take int8; fp32 is exact.")
    ] = "auto",
    overwrite: flag.Overwrite = False,
    **options: Any,
) -> None:
    """Add a prediction, scores and an action to every row of a corpus, or judge one comment."""
    # With --out the argument is a file, so that a mistyped name is never written out as a comment.
    if out is None and (not source or (is_comment(source) and not _PATH.fullmatch(source))):
        if overwrite or any(value not in (None, {}) for value in options.values()):
            raise KohateError(
                f"There is no file {source}. "
                "One comment takes only --explain, --mask, --rules, --categories and --precision."
            )
        # Under an ASCII locale, Python hands over the bytes of a Korean argument undecoded.
        source = source.encode(errors="surrogateescape").decode(errors="replace")
        classifier = kohate.Classifier.load(model, precision)
        if categories:
            from kohate.commands.predict import require_categories

            require_categories(classifier)
        can_explain = classifier.space.clean is not None
        (answer,) = classifier.predict(source, explain=explain or can_explain, mask=mask, rules=rules)
        _show(source, answer, categories)
        return
    result = kohate.predict(
        model,
        source,
        out or "-",
        explain=explain,
        mask=mask,
        rules=rules,
        categories=categories,
        precision=precision,
        overwrite=overwrite,
        **options,
    )
    actions = f"; {counted(result['actions'])}" if result["actions"] else ""
    say(f"Read and wrote {result['rows']:,} rows: {counted(result['labels'])}{actions}.", aside=True)


def _show(comment: str, answer: Prediction, categories: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    from classifier.spans import pieces

    parts = pieces(comment, answer.spans or ())
    line = Text.assemble(*((f"[{piece}]", "bold red") if is_span else piece for piece, is_span in parts))
    Console(highlight=False, soft_wrap=True).print(line)
    labels = answer.label if isinstance(answer.label, str) else ", ".join(answer.label) or "no label"
    say(f"prediction: {labels}")
    row = answer.as_row(categories)
    for title in filter(row.__contains__, ("scores", "categories", "targets")):
        say(f"{title}: {', '.join(f'{name} {score:.3f}' for name, score in row[title].items())}")
    if answer.action:
        say(f"action: {answer.action}")
    for phrase, action in dict.fromkeys((match.phrase, match.action) for match in answer.rules or ()):
        say(f"rule: {action} {phrase}")
    if answer.masked is not None:
        say(f"masked: {answer.masked}")
