"""The parameters of kohate's Python functions, as arguments and flags of the command line."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

_OUT_FILE = Option("--out", metavar="FILE", help="Its extension picks the format; - is standard output.")

# How each parameter is spelt and described. `command.parameter` goes before `parameter`.
FLAGS: dict[str, Any] = {
    "out": Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    "overwrite": Annotated[
        bool, Option("--overwrite", help="Replace what --out holds from other data or settings.")
    ],
    "model": Annotated[
        Path, Argument(metavar="MODEL", help="A model folder, the folder of a run, or starter.")
    ],
    "source": Annotated[
        str, Argument(metavar="FILE", help="A corpus file, a task name, or - for standard input.")
    ],
    "corpus": Annotated[
        list[str], Argument(metavar="CORPUS...", help="Files of raw comments, or task names.")
    ],
    "train": Annotated[str, Option(metavar="FILE", help="Labelled comments, or a task such as beep.")],
    "unlabeled": Annotated[
        list[str] | None, Option(metavar="FILE", help="Raw comments of your site. Repeatable.")
    ],
    "background": Annotated[
        list[str] | None, Option(metavar="FILE", help="Other text, for the masked LM and the vectors only.")
    ],
    "validation": Annotated[
        str | None, Option(metavar="FILE", help="Validation rows, in place of a share of --train.")
    ],
    "test": Annotated[
        list[str] | None, Option(metavar="FILE", help="Keep this file's text out of training.")
    ],
    "labels_per_class": Annotated[
        int | None, Option(metavar="N", help="Keep N labels of each class, validation included.")
    ],
    "start_from": Annotated[
        str | None,
        Option(
            metavar="MODEL", help="The model to learn from: starter (the default), an earlier one, or none."
        ),
    ],
    "rules": Annotated[
        Path | None, Option(metavar="FILE", help="A table of `phrase` and `action`: block, review or allow.")
    ],
    "vectors": Annotated[
        Path, Argument(metavar="VECTORS", help="A folder of `kohate embed`, or a vector file.")
    ],
    "count": Annotated[int, Option(help="How many words to list.")],
    **dict.fromkeys(
        ["run.model", "mlm.model", "train.model", "inspect.model"],
        Annotated[str | None, Option(metavar="NAME", help="A folder, a hub name, name@revision or starter.")],
    ),
    "run.train": Annotated[
        str | None, Option(metavar="FILE", help="Labelled comments, or a task. With none, it only adapts.")
    ],
    "run.test": Annotated[str | None, Option(metavar="FILE", help="Labelled rows to report on.")],
    "mlm.max_steps": Annotated[int | None, Option(metavar="N", help="Stop after N steps.")],
    "embed.method": Annotated[
        Literal["fasttext", "skipgram", "cbow", "elmo"] | None, Option(help="Default fasttext.")
    ],
    "train.classifier": Annotated[
        Literal["plm", "textcnn", "teacher", "linear"] | None, Option(help="Default plm.")
    ],
    "train.method": Annotated[
        Literal["supervised", "tmix", "mixtext"] | None, Option(help="Default mixtext, given unlabeled text.")
    ],
    "train.vectors": Annotated[Path | None, Option(help="A folder of `kohate embed`, or a vector file.")],
    "train.views": Annotated[
        list[str] | None, Option(metavar="FILE", help="Views of the training text. Repeatable.")
    ],
    "train.teacher": Annotated[
        Path | None, Option(metavar="MODEL", help="Distil this model over the unlabeled text.")
    ],
    "study.spec": Annotated[
        Path, Argument(metavar="SPEC.toml", help="The methods, label budgets and seeds.")
    ],
    "predict.source": Annotated[
        str,
        Argument(metavar="FILE|COMMENT", help="A corpus file, a task, - for standard input, or one comment."),
    ],
    "predict.out": Annotated[str | None, _OUT_FILE],
    "predict.explain": Annotated[bool, Option("--explain", help="Add `spans`: what caused each flag.")],
    "predict.mask": Annotated[
        bool, Option("--mask", help="Add `masked`: the text with those spans starred.")
    ],
    "predict.categories": Annotated[
        bool,
        Option("--categories", help="Add `categories` and `targets`: the kind of abuse, and its subject."),
    ],
    "predict.precision": Annotated[
        Literal["auto", "bf16", "fp32"], Option(help="A PLM's numbers. auto may take int8; fp32 is exact.")
    ],
    "serve.host": Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a key in KOHATE_API_KEY.")
    ],
    "serve.port": Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")],
    "serve.workers": Annotated[int, Option(metavar="N", min=1, help="Processes, each with its own model.")],
    "evaluate.against": Annotated[
        Path | None, Option(metavar="MODEL", help="A second model to set beside it.")
    ],
    "augment.source": Annotated[
        str, Argument(metavar="FILE|TEXT", help="A corpus, - for standard input, or one comment.")
    ],
    "augment.model": Annotated[str, Option(metavar="NAME", help="A masked LM: a folder or a hub name.")],
    "augment.out": Annotated[str, _OUT_FILE],
    "augment.views": Annotated[int | None, Option(metavar="N", help="Views of each row. Default 2.")],
    "augment.rate": Annotated[
        float | None, Option(metavar="R", help="The share of tokens to mask. Default 0.1.")
    ],
    "augment.protect": Annotated[
        list[str] | None, Option(metavar="WORD", help="Never edit this word. Repeatable.")
    ],
    "augment.judge": Annotated[
        Path | None, Option(metavar="MODEL", help="Refuse views whose predicted label moves.")
    ],
    "augment.report": Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")],
    "suggest.out": Annotated[str, _OUT_FILE],
    "suggest.count": Annotated[
        int, Option(metavar="N", min=0, help="How many comments to offer for labelling.")
    ],
    "export.format": Annotated[Literal["onnx", "transformers"], Option(help="transformers takes a PLM.")],
    "export.int8": Annotated[bool, Option("--int8", help="Quantise the ONNX model's weights.")],
    "export.check": Annotated[str | None, Option(metavar="FILE", help="Comments to compare the export on.")],
}
# These take the place of a function's `**options`. See `kohate.config.Options`.
COMMON_FLAGS: dict[str, Any] = {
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


def with_flags(command: Callable[..., None], function: Callable[..., object]) -> Callable[..., None]:
    """`command` for Typer, with the parameters and defaults of the Python `function` that it calls.

    A parameter that `command` itself names has the default given there, or is required if it has none.
    """

    def run(**given: Any) -> None:
        if "settings" in given:
            from kohate_core.settings import parse_override

            given["settings"] = dict(map(parse_override, given["settings"] or ()))
        command(**given)

    own, flags = signature(command).parameters, []
    for name, parameter in signature(function).parameters.items():
        if parameter.kind is Parameter.VAR_KEYWORD:
            flags += [_keyword(key, flag, None) for key, flag in COMMON_FLAGS.items()]
        else:
            flag = FLAGS.get(f"{command.__name__}.{name}") or FLAGS.get(name, parameter.annotation)
            flags.append(_keyword(name, flag, own.get(name, parameter).default))
    run.__signature__ = Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flags}
    return run


def _keyword(name: str, flag: Any, default: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=flag, default=default)
