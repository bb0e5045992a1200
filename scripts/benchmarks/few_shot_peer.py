"""SetFit on the labelled subsets and the test rows that a study gives its methods.

    python scripts/benchmarks/few_shot_peer.py scripts/studies/offline.toml --setfit OTHER_ENV/bin/python

SetFit trains on the validation rows too, since it has no other use for them.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

from classifier.metrics import macro_f1
from kohate.data.inputs import Files
from kohate.data.splits import split
from kohate.studies.spec import Spec
from kohate_core.corpus import read_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--setfit", required=True, help="a Python that has setfit")
    parser.add_argument("--seeds", type=int, nargs="*", help="the spec's, unless given")
    arguments = parser.parse_args()
    spec = Spec.read(arguments.spec)
    print("| Task | Labels per class | Seed | SetFit's macro-F1 |\n|---|---|---|---|")
    for cell in spec.cells({}):
        if cell.method != spec.against or cell.seed not in (arguments.seeds or spec.seeds):
            continue
        task = spec.tasks[cell.task]
        files = Files.read(cell.config.data, task.train, task.unlabeled, task.background, task.test)
        splits = split(files, cell.config)
        test = read_labels(files.held_out[0], cell.config.data, splits.train.space)
        job = {
            "texts": splits.train.texts + splits.validation.texts,
            "labels": np.vstack([splits.train.targets, splits.validation.targets]).argmax(1).tolist(),
            "test": test.texts,
            "seed": cell.seed,
        }
        command = [arguments.setfit, str(Path(__file__).with_name("run_setfit.py"))]
        done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
        predicted = np.eye(len(test.space.names), dtype=bool)[json.loads(done.stdout.splitlines()[-1])]
        print(
            f"| {cell.task} | {cell.budget} | {cell.seed} | {macro_f1(test.targets, predicted):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
