"""`predict`: label every row of a corpus."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, Unpack, cast

from classifier.folder import model_folder
from classifier.model import Classifier, Precision
from classifier.prediction import column_names
from classifier.rules import Rules, RulesSource
from kohate.config import Options, resolve
from kohate_core.corpus import Source
from kohate_core.corpus.python_texts import checked_texts, is_pandas
from kohate_core.errors import KohateError


def predict(
    model: str | Path | Classifier,
    source: Source,
    out: str | Path | None = None,
    *,
    explain: bool = False,
    mask: bool = False,
    rules: RulesSource | None = None,
    categories: bool = False,
    precision: Precision = "auto",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Every row of `source`, in order, with its `prediction`, `scores` and `action`.

    With no `out`, the rows come back as a DataFrame, which keeps the index of a pandas `source`. With one,
    they are written to that file, and the counts of rows, labels and actions come back. `overwrite` lets
    the file be replaced, unless it was edited since. `categories` adds `categories` and `targets` to the
    file; a DataFrame has them whenever the model does. `model` is a folder, `starter` or a loaded model.
    `explain`, `mask` and `rules` are those of `Classifier.predict`, and `precision` is that of
    `Classifier.load`. `options` are those that every command takes: see `Options`.
    """
    # The command line imports this module for a single comment too, which should not wait for these.
    from kohate.data.inputs import one_table
    from kohate.scoring import scored_frame, write_scored
    from kohate_core.corpus.writing import output_format
    from kohate_core.storage.single_file import output_file

    config = resolve(options, uses=("data",))
    if out is not None:
        output_format(out, config.data)
    folder = model.folder if isinstance(model, Classifier) else model_folder(model)
    inputs = [[source], folder, rules, options.get("recipe")]
    with nullcontext() if out is None else output_file(out, "predict", overwrite, inputs) as draft:
        loaded = None if rules is None else Rules.load(rules)
        classifier = _opened(model, precision)
        if categories:
            require_categories(classifier)
        is_series = is_pandas(source) and cast(Any, source).ndim == 1
        table = one_table(checked_texts(cast(Any, source)) if is_series else source, config.data, "test")
        names = column_names(classifier, explain, mask, loaded, categories or out is None)
        if draft is None:
            return scored_frame(classifier, table, names, loaded, source)
        return write_scored(classifier, table, names, loaded, draft, config.data)


def require_categories(model: Classifier) -> None:
    if not model.manifest.has_categories:
        raise KohateError(
            f"The model in {model.folder} has no categories, since it was trained without them. "
            "Leave --categories out, or use a model that has them."
        )


def _opened(model: str | Path | Classifier, precision: Precision) -> Classifier:
    if not isinstance(model, Classifier):
        return Classifier.load(model, precision)
    if precision not in ("auto", model.precision):
        raise KohateError(f"The model is loaded with the precision {model.precision}. Load it with another.")
    return model
