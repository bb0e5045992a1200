"""kohate beside stock transformers and ONNX Runtime, on the same comments, batch size and model.

    python scripts/benchmarks/speed.py --shape DIR [--only mlm,augment]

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
import time
from pathlib import Path

import speed_cases
import torch
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

from kohate_core.runtime.hardware import device, number_type

CASES = {
    "mlm": "Masked-LM training",
    "mixtext": "MixText steps",
    "augment": "Augmentation",
    "predict": "Prediction, each comment read once",
    "posts": "Prediction, with each sentence read too",
}
COMPILABLE = ("mlm", "augment", "predict")


def matrix_rate(dtype: torch.dtype) -> float:
    """FLOP/s of a product the size of an encoder's."""
    rows = 16384 if device().type == "cuda" else 1024
    left, right = (torch.ones(size, 768, dtype=dtype, device=device()) for size in (rows, 3072))
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        torch.nn.functional.linear(left, right)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2 * rows * 768 * 3072 / min(seconds)


def measure(case: str, side: str, model: str, compiled: bool = False) -> dict[str, float]:
    # Huge pages, which the kohate command asks torch for, are given to both sides.
    environment = os.environ | {"THP_MEM_ALLOC_ENABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    environment["COMPILE_BASELINE"] = "1" if compiled else ""
    command = [sys.executable, __file__, "--child", case, side, model]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *remarks, result = done.stdout.splitlines()
    print(*(line for line in remarks if line.startswith("Fused")), end="", file=sys.stderr)
    return json.loads(result)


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
    parser.add_argument("--only", default=",".join(CASES))
    parser.add_argument("--compile", action="store_true", help="also time baselines under torch.compile")
    parser.add_argument("--without", nargs="*", default=[], choices=["baseline", "onnx"])
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return child(*arguments.child)

    rate = matrix_rate(number_type("auto"))
    where = (
        torch.cuda.get_device_name() if torch.cuda.is_available() else f"{torch.get_num_threads()} threads"
    )
    print(f"{where}, {number_type('auto')} matrix products at {rate / 1e9:,.0f} GFLOP/s\n")
    print(
        "| Work | Side | Comments/s | kohate's ratio to it | Peak GB | Of the matrix rate |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as shaped:
        AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(arguments.shape)).save_pretrained(shaped)
        AutoTokenizer.from_pretrained(arguments.shape).save_pretrained(shaped)
        for case in arguments.only.split(","):
            sides = [
                side for side in ("kohate", "baseline", "onnx") if hasattr(speed_cases, f"{case}_{side}")
            ]
            results = {side: measure(case, side, shaped) for side in sides if side not in arguments.without}
            if arguments.compile and case in COMPILABLE:
                results["compiled baseline"] = measure(case, "baseline", shaped, compiled=True)
            for side, each in results.items():
                speed, ratio = (
                    each["comments"] / each["seconds"],
                    each["seconds"] / results["kohate"]["seconds"],
                )
                share = f"{each['operations'] / each['seconds'] / rate:.0%}" * bool(each["operations"])
                cells = CASES[case], side, f"{speed:,.1f}", f"{ratio:.2f}×", f"{each['gigabytes']:.1f}", share
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
