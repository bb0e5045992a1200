"""`export`: a model in another form, with a model card, checked against its source."""

import shutil
from pathlib import Path
from typing import Any, Literal

import numpy as np

from classifier.decisions.policy import Policy
from classifier.folder import SEEN, model_files
from classifier.kinds import KINDS
from classifier.manifest import MANIFEST, Manifest
from classifier.model import Classifier
from kohate.data.inputs import one_table
from kohate.report.pages import render_page
from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, Source
from kohate_core.errors import KohateError
from kohate_core.storage.bundle import bundled
from kohate_core.storage.stage import Stage, Workspace, digest, digest_path

CHECKED_ROWS = 500
LARGEST_DIFFERENCE, LARGEST_INT8_DIFFERENCE = 2e-3, 0.05


def export(
    model: str | Path | Classifier,
    out: str | Path,
    *,
    format: Literal["onnx", "transformers"] = "onnx",
    int8: bool = False,
    check: Source | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Export a model with a model card. Nothing is written unless the export and the model agree.

    Args:
        model: a model folder, `starter`, or a loaded model.
        out: the folder to write.
        format: `onnx`, or `transformers` for a pretrained encoder with a first-token head.
        int8: round the ONNX weights to 8 bits.
        check: comments to compare the two on, in place of the bundled sample.
        overwrite: replace what `export` wrote in `out` from another model.
    """
    source = Classifier.load(model.folder if isinstance(model, Classifier) else model, precision="fp32")
    if source.manifest.runtime != "native":
        raise KohateError(f"{model} is already an export. Export the model that it came from.")
    if format not in ("onnx", "transformers") or (int8 and format != "onnx"):
        raise KohateError("The format is onnx or transformers, and only onnx takes --int8.")
    table = one_table(bundled("sample/unlabeled.txt") if check is None else check, DataSettings())
    texts = table.texts.take(sample_rows(len(table), CHECKED_ROWS, 0).tolist())
    if not texts:
        raise KohateError(f"{table.name} has no comments to check the export on.")
    network = getattr(source.scorer, "network", source.scorer)

    def produce(workspace: Workspace) -> dict[str, Any]:
        from classifier.export.checkpoint import checkpoint_logits, write_checkpoint

        folder = workspace.draft
        if format == "onnx":
            expected = source.probabilities(texts)
            _write_graphs(source.folder, folder, int8)
            found = Classifier.load(folder).probabilities(texts)
        else:
            write_checkpoint(source, network, folder)
            plain = [source.normalise(text) for text in texts]
            expected = source.policy.calibrate(
                source.scorer.logits(plain)[:, : len(source.space.names)], source.space
            )
            found = Policy().calibrate(checkpoint_logits(network, folder, plain), source.space)  # type: ignore[arg-type]
        gaps = np.abs(found - expected)
        if not gaps.max() <= (LARGEST_INT8_DIFFERENCE if int8 else LARGEST_DIFFERENCE):
            raise KohateError(
                f"The export's scores differ from the model's by {gaps.mean():.3f} on average and by up to "
                f"{gaps.max():.3f}, so it was not written." + " Export it without --int8." * int8
            )
        choose = source.policy.choose
        agreement = (choose(found, source.space) == choose(expected, source.space)).all(1).mean()
        result = {"texts": len(texts), "agreement": float(agreement), "largest_difference": float(gaps.max())}
        card = render_page("model_card.md", **dict(source.manifest), format=format, int8=int8, check=result)
        (folder / "README.md").write_text(card, encoding="utf-8")
        return result

    identity = {"model": digest_path(source.folder), "format": format, "int8": int8, "check": digest(texts)}
    return Stage("export", identity, produce).run(Path(out), overwrite, [source.folder, check])


def _write_graphs(source: Path, target: Path, int8: bool) -> None:
    """A graph for the model in `source`, and for each model nested in it, such as its teacher's prior."""
    from classifier.export.writing import write_onnx

    files = [source / name for name in model_files(source)]
    for home in (file.parent for file in files if file.name == MANIFEST):
        manifest, folder = Manifest.load(home), target / home.relative_to(source)
        folder.mkdir(parents=True, exist_ok=True)
        # A teacher is a linear model, which ONNX would not speed up. Only its priors can be networks.
        as_it_is = manifest.kind == "teacher" or manifest.runtime == "onnx"
        for file in files:
            if file == home / SEEN or (as_it_is and file.parent in (home, home / "encoder")):
                (copy := folder / file.relative_to(home)).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)
        if not as_it_is:
            scorer = KINDS[manifest.kind].load(manifest, home, "fp32")
            write_onnx(getattr(scorer, "network", scorer), folder, int8)
            manifest.model_copy(update={"runtime": "onnx"}).save(folder)
