"""A trained classifier: its folder, and the way in to its scores and decisions."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, get_args, overload

import numpy as np
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from classifier.categories import CATEGORY_OUTPUTS
from classifier.folder import SEEN, copy_model, model_files, model_folder, weights_digest
from classifier.kinds import load_scorer
from classifier.manifest import MANIFEST, Manifest
from classifier.posts import post_logits
from classifier.prediction import Prediction, column_names, decide
from classifier.rules import Rules, RulesSource
from classifier.text.normalise import NORMALISERS
from kohate_core.batching import spans
from kohate_core.corpus.python_texts import checked_texts, is_pandas
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key
from kohate_core.runtime.gpu_faults import explaining_gpu_faults, gpu_fault
from kohate_core.settings import Precision
from kohate_core.storage.digests import digest
from kohate_core.storage.record import read_whole

if TYPE_CHECKING:
    import pandas

CHUNK_ROWS = 8192


class _Pandas(Protocol):
    """A Series or a DataFrame, for type checkers that have no stubs for pandas."""

    @property
    def iloc(self) -> Any: ...


def _hashes(texts: Iterable[str]) -> np.ndarray:
    return np.array(
        [xxhash.xxh3_64_intdigest(duplicate_key(text).encode()) for text in texts], dtype=np.uint64
    )


def save_seen(texts: Iterable[str], folder: Path, start: Classifier | None = None) -> None:
    """Keep hashes of the labelled training text, so that an evaluation can tell when it is a leak.

    `start` is the model that this one learnt from, whose training text is as much a leak.
    """
    save_file({"hashes": np.union1d(_hashes(texts), start._seen if start else _hashes([]))}, folder / SEEN)


class Classifier:
    """A trained model of any kind. Get one from `load` or `from_pretrained`."""

    def __init__(self, manifest: Manifest, folder: Path, precision: Precision = "auto") -> None:
        _check_precision(precision, manifest)
        self.manifest, self.folder, self.precision = manifest, folder.absolute(), precision
        self.space, self.kind = manifest.space, manifest.kind
        self.policy, self.record = manifest.policy, manifest.record
        self.normalise = NORMALISERS[manifest.normalisation]
        try:
            self.scorer = load_scorer(manifest, folder, precision)
            # Now, because the folder may hold another model by the time that the version is asked for.
            self._weights_digest = weights_digest(folder)
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            cause = str(error).partition("\n")[0]
            raise gpu_fault(error) or KohateError(f"The model in {folder} is damaged: {cause}") from None

    @classmethod
    def load(cls, path: str | Path, precision: Precision = "auto") -> Self:
        """Open a model. It needs no network, and runs no code from the folder.

        `path` is a model folder, the folder of a run, or `starter`. `precision` sets a pretrained encoder's
        numbers: `auto` takes the quickest that keep its results, and `fp32` is exact.
        """
        return read_whole(
            Path(path), lambda: cls(Manifest.load(folder := model_folder(path)), folder, precision)
        )

    @classmethod
    def from_pretrained(cls, name: str | Path, precision: Precision = "auto") -> Self:
        """As `load`, with its `precision`, but `name` may also be `owner/model[@revision]` on the Hub."""
        return cls.load(_local_copy(name), precision)

    @classmethod
    def open(cls, model: str | Path | Classifier) -> Classifier:
        """`model` itself if it is loaded already, or else the model that it names."""
        return model if isinstance(model, Classifier) else cls.load(model)

    @property
    def version(self) -> str:
        """A short digest of the weights and thresholds. It is the same for every copy of the model."""
        unused = {
            "settings",
            "validation_rows",
            "out_of_fold_rows",
            "abuse_rate",
            "expected",
            "load",
            "notes",
        }
        described = self._current_manifest().model_dump(
            exclude={"format_version": True, "record": True, "policy": unused}, exclude_defaults=True
        )
        return digest([self._weights_digest, described])[:12]

    @overload
    def predict(
        self, texts: _Pandas, *, explain: bool = ..., mask: bool = ..., rules: RulesSource | None = ...
    ) -> pandas.DataFrame: ...

    @overload
    def predict(
        self, texts: Iterable[str], *, explain: bool = ..., mask: bool = ..., rules: RulesSource | None = ...
    ) -> list[Prediction]: ...

    def predict(
        self,
        texts: Any,
        *,
        explain: bool = False,
        mask: bool = False,
        rules: RulesSource | None = None,
    ) -> Any:
        """A list with one `Prediction` for each of `texts`. A single string counts as one text.

        A Series or a DataFrame gives a DataFrame with the same index. `explain` adds the spans that caused
        each flag, and `mask` the text with them starred. `rules` are phrases to block, review or allow:
        a `Rules`, or whatever `Rules.load` takes.
        """
        loaded = None if rules is None else Rules.load(rules)
        predictions = decide(self, checked_texts(texts), explain, mask, loaded)
        if not is_pandas(texts):
            return predictions
        import pandas

        rows = [prediction.as_row() for prediction in predictions]
        return pandas.DataFrame(rows, texts.index, column_names(self, explain, mask, loaded))

    def probabilities(self, texts: str | Iterable[str]) -> np.ndarray:
        """Calibrated, `[texts, labels]`, in the order of `space.names`."""
        return self.policy.calibrate(self.logits(texts), self.space)

    def logits(self, texts: str | Iterable[str]) -> np.ndarray:
        """Before calibration, `[texts, labels]`. A post of several sentences is scored by its worst."""
        return self.outputs(texts)[:, : len(self.space.names)]

    @explaining_gpu_faults()
    def outputs(self, texts: str | Iterable[str]) -> np.ndarray:
        """The labels' logits, followed by those of `CATEGORY_OUTPUTS` if the model has categories."""
        rows = checked_texts(texts)
        width = len(self.space.names) + len(CATEGORY_OUTPUTS) * self.manifest.has_categories
        chunks = [
            post_logits(rows[start:stop], self.scorer, self.manifest)
            for start, stop in spans(len(rows), CHUNK_ROWS)
        ]
        return np.concatenate([np.empty((0, width), dtype=np.float32), *chunks])

    def seen(self, texts: Iterable[str]) -> np.ndarray:
        """Which texts were among the labelled training rows, up to spacing and the model's normalisation."""
        rows = checked_texts(texts)
        return np.isin(_hashes(rows), self._seen) | np.isin(_hashes(map(self.normalise, rows)), self._seen)

    @cached_property
    def _seen(self) -> np.ndarray:
        # A nested model is a prior, and what it was trained on is as much a leak.
        paths = (self.folder / name for name in model_files(self.folder) if name.name == SEEN)
        return np.concatenate([_hashes([]), *(load_file(path)["hashes"] for path in paths)])

    def copy_to(self, folder: Path) -> None:
        """Copy the model's files, with any models nested in it, into `folder`."""
        copy_model(self._own_folder(), folder)
        if self.policy != self.manifest.policy:
            self._current_manifest().save(folder)

    def _current_manifest(self) -> Manifest:
        """With the policy in force, which a caller may have replaced since the model was loaded."""
        return self.manifest.model_copy(update={"policy": self.policy})

    def _own_folder(self) -> Path:
        # A folder that was retrained since would pass for this model, with other weights.
        is_there = (self.folder / MANIFEST).is_file()
        if not is_there or Manifest.load(self.folder).model_dump_json() != self.manifest.model_dump_json():
            raise KohateError(f"{self.folder} has been moved or changed since it was loaded. Load it again.")
        return self.folder

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model's files, so it loads where the folder, or the GPU, is missing."""
        files = {
            name.as_posix(): (self.folder / name).read_bytes() for name in model_files(self._own_folder())
        }
        files[MANIFEST] = self._current_manifest().model_dump_json().encode()
        return {"files": files, "precision": self.precision}

    def __setstate__(self, state: dict[str, Any]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="kohate-model-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        for name, content in state["files"].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        Classifier.__init__(self, Manifest.load(folder), folder, state["precision"])

    def __repr__(self) -> str:
        return f"Classifier(kind={self.kind!r}, labels={self.space.names}, folder={str(self.folder)!r})"


def _check_precision(precision: str, manifest: Manifest) -> None:
    if precision not in get_args(Precision):
        raise KohateError(
            f"The precision is auto, bf16 or fp32, not {precision!r}. auto takes int8 where that keeps the "
            "results, and `kohate export --int8` makes a model that always does."
        )
    if precision == "bf16" and (manifest.kind, manifest.runtime) != ("plm", "native"):
        raise KohateError(
            "Only a pretrained encoder runs in bf16, and not as an export. Leave the precision out."
        )


def _local_copy(name: str | Path) -> str | Path:
    """A hub model's folder, downloaded if need be. A name that can only be a path stays as it is."""
    path = Path(name)
    if isinstance(name, Path) or path.exists() or len(path.parts) != 2 or name.startswith((".", "/", "~")):
        return name
    from kohate_core.encoders.hub import download

    return download(name, ["*.json", "*.safetensors", "*.txt", "*.model", "*.onnx", "*.onnx.data"])
