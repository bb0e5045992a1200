"""`kohate predict` on one core and on two: its rate, its memory, and whether the rows are the same.

    python scripts/benchmarks/predict_cores.py "$KOHATE_DATA/nsmc/reviews.txt.gz" --rows 200 50000 200000

Run it on a quiet Linux machine. Start-up counts. Memory is the peak over all processes, without mapped
files, which the system can drop at any time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil
import pyarrow as pa

from kohate_core.corpus import DataSettings, read_table, write_table
from kohate_core.storage.digests import digest_path


def measure(model: str, source: Path, out: Path, cores: list[int]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    command = ["taskset", "-c", ",".join(map(str, cores)), sys.executable, "-m", "kohate", "predict"]
    environment = os.environ | {"OMP_NUM_THREADS": str(len(cores))}
    began, peak = time.monotonic(), 0
    cpu: dict[int, float] = {}
    with subprocess.Popen([*command, model, source, "--out", out], env=environment) as process:
        parent = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                peak = max(
                    peak, sum(each.rss - each.shared for each in map(psutil.Process.memory_info, family))
                )
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    if process.returncode:
        raise SystemExit(process.returncode)
    return time.monotonic() - began, sum(cpu.values()), peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comments")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 50_000, 200_000])
    arguments = parser.parse_args()
    texts = read_table(arguments.comments, DataSettings()).texts
    cores = sorted(os.sched_getaffinity(0))[:2]
    print(
        "| Rows | Cores | Seconds | CPU seconds | MB | Times one core's rate | Same rows |\n"
        + "|---" * 7
        + "|"
    )
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as name:
            source, outs = Path(name, "in.jsonl"), [Path(name, f"{count}.jsonl") for count in (1, 2)]
            write_table(source, [pa.table({"text": list(islice(cycle(texts), rows))})], DataSettings())
            runs = [measure(arguments.model, source, out, cores[:count]) for count, out in enumerate(outs, 1)]
            is_same = digest_path(outs[0]) == digest_path(outs[1])
            for count, (seconds, cpu, peak) in enumerate(runs, 1):
                figures = f"{seconds:.1f} | {cpu:.1f} | {peak:.0f} | {runs[0][0] / seconds:.2f}"
                print(f"| {rows:,} | {count} | {figures} | {is_same} |", flush=True)


if __name__ == "__main__":
    main()
