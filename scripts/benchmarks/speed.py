"""kohate beside stock transformers, on the same comments, batch size and model.

    python scripts/benchmarks/speed.py --shape DIR [--textcnn MODEL] [--only mlm,augment]

DIR holds KcELECTRA's config.json and vocabulary. Its weights do not affect the time, and are made up.
Each side runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import speed_cases
import torch
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

from kohate.pipeline.estimate import matrix_rate
from kohate_core.runtime.hardware import uses_bf16

XLMR = "FacebookAI/xlm-roberta-base"
COMPILABLE = ("mlm", "augment", "predict")


def measure(case: str, side: str, model: str, compiled: bool = False) -> dict[str, float]:
    # Huge pages, which the kohate command asks torch for, are given to both sides.
    environment = os.environ | {"THP_MEM_ALLOC_ENABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    environment["COMPILE_BASELINE"] = "1" if compiled else ""
    command = [sys.executable, __file__, "--child", case, side, model]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def child(case: str, side: str, model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        result = getattr(speed_cases, f"{case}_{side}")(model, Path(scratch))
    # This process's own ru_maxrss would start from its parent's. VmHWM does not, but only Linux has it.
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    print(json.dumps({**result._asdict(), "gigabytes": peak / 1e6}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shape", default="beomi/KcELECTRA-base")
    parser.add_argument("--textcnn", help="a trained TextCNN's folder")
    parser.add_argument("--only", default="mlm,augment,mixtext,predict,textcnn,tenth,corpus")
    parser.add_argument("--compile", action="store_true", help="also time baselines under torch.compile")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return child(*arguments.child)

    rate = matrix_rate(uses_bf16("auto"))
    where = (
        torch.cuda.get_device_name()
        if torch.cuda.is_available()
        else f"{torch.get_num_threads()} CPU threads"
    )
    print(
        f"{where}, {'bf16' if uses_bf16('auto') else 'fp32'} matrix products at {rate / 1e9:,.0f} GFLOP/s\n"
    )
    print("| Work | Comments/s | Baseline's | Ratio | Peak GB | Baseline's | Of the matrix rate | Compiled |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as shaped:
        AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(arguments.shape)).save_pretrained(shaped)
        AutoTokenizer.from_pretrained(arguments.shape).save_pretrained(shaped)
        for case, title, model in (
            ("mlm", "Masked-LM training", shaped),
            ("augment", "Augmentation, KcELECTRA's shape", shaped),
            ("augment", "Augmentation, XLM-R", XLMR),
            ("mixtext", "MixText steps", shaped),
            ("predict", "PLM prediction", shaped),
            ("textcnn", "TextCNN prediction, file to file", arguments.textcnn),
            ("tenth", "Reading and deduplicating, a tenth of NSMC", "-"),
            ("corpus", "Reading and deduplicating, all of NSMC", "-"),
        ):
            if case not in arguments.only.split(",") or not model:
                continue
            ours = measure(case, "kohate", model)
            cells = [f"{ours['comments'] / ours['seconds']:,.1f}", "", "", f"{ours['gigabytes']:.1f}", "", ""]
            if hasattr(speed_cases, f"{case}_baseline"):
                theirs = measure(case, "baseline", model)
                cells[1:3] = (
                    f"{theirs['comments'] / theirs['seconds']:,.1f}",
                    f"{theirs['seconds'] / ours['seconds']:.2f}×",
                )
                cells[4:] = f"{theirs['gigabytes']:.1f}", f"{ours['operations'] / ours['seconds'] / rate:.0%}"
            cells.append("")
            if arguments.compile and case in COMPILABLE and model != XLMR:
                theirs = measure(case, "baseline", model, compiled=True)
                speed, ratio = theirs["comments"] / theirs["seconds"], theirs["seconds"] / ours["seconds"]
                cells[-1] = f"{speed:,.1f}, {ratio:.2f}×"
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
