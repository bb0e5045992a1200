"""Flags that several commands share."""

import inspect
import os
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
OutFile = Annotated[
    str, Option("--out", metavar="FILE", help="Its extension picks the format; - is standard output.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace what --out holds from other data or settings.")
]
Train = Annotated[str, Option("--train", metavar="FILE", help="Labelled comments, or a task such as beep.")]
Unlabeled = Annotated[list[str] | None, Option(metavar="FILE", help="Raw comments of your site. Repeatable.")]
Background = Annotated[
    list[str] | None, Option(metavar="FILE", help="Other text, for the masked LM and the vectors only.")
]
Validation = Annotated[
    str | None, Option(metavar="FILE", help="Validation rows, in place of a share of --train.")
]
KeptOut = Annotated[
    list[str] | None, Option("--test", metavar="FILE", help="Keep this file's text out of training.")
]
Budget = Annotated[int | None, Option(metavar="N", help="Keep N labels of each class, validation included.")]
Pretrained = Annotated[
    str | None, Option("--model", metavar="NAME", help="A folder, a hub name, name@revision or starter.")
]
StartFrom = Annotated[
    str | None, Option(metavar="MODEL", help="The prior: starter (the default), an earlier model, or none.")
]
Corpus = Annotated[list[str], Argument(metavar="CORPUS...", help="Files of raw comments, or task names.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder, the folder of a run, or starter.")]
File = Annotated[str, Argument(metavar="FILE", help="A corpus file, a task name, or - for standard input.")]

_COMMON: dict[str, Any] = {
    "text_column": Annotated[str | None, Option(metavar="NAME", help="The column of the comments.")],
    "label_column": Annotated[
        list[str] | None, Option(metavar="NAME", help="The label column, or several 0/1 columns.")
    ],
    "encoding": Annotated[str | None, Option(metavar="NAME", help="Only if not UTF-8, CP949 or UTF-16.")],
    "seed": Annotated[int | None, Option(metavar="N", help="Default 0.")],
    "recipe": Annotated[
        str | None, Option(metavar="NAME|FILE", help="gpu, cpu, offline, reference, or a TOML file.")
    ],
    "settings": Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="See `kohate settings`.")
    ],
}


def _is_task(argument: str) -> bool:
    # A Korean comment is no task's name, and need not wait for the readers of files to be imported.
    if not argument.isascii():
        return False
    from kohate.data.tasks import TASKS

    return argument in TASKS


def is_comment(argument: str) -> bool:
    # A mistyped file name should be an error, and not a comment.
    like_a_file = re.search(r"(?i)\.(txt|csv|tsv|jsonl?|parquet|xlsx?|gz)$|^hf://|^-$", argument)
    return (
        not like_a_file
        and not _is_task(argument)
        and not (len(os.fsencode(argument)) < 255 and Path(argument).exists())
    )


def with_common_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `kohate.config.Options` in place of its `**options`."""

    @wraps(command)
    def run(settings: list[str] | None, **arguments: Any) -> None:
        from kohate_core.settings import parse_override

        command(settings=dict(map(parse_override, settings or ())), **arguments)

    *own, _ = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _COMMON.items()
    ]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return run
