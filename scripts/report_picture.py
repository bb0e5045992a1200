"""Remake docs/report.png: the top of a model's report on the bundled sample.

python scripts/report_picture.py [MODEL]

It needs Chromium and a Korean font.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import kohate

ROOT = Path(__file__).parents[1]
FLAGS = [
    "--headless",
    "--hide-scrollbars",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="starter")
    parser.add_argument("--size", default="1100,700", help="the width and the height, in pixels")
    arguments = parser.parse_args()
    if (browser := shutil.which("chromium")) is None:
        parser.error("chromium is not on PATH.")
    # Chromium's sandbox does not start as root.
    flags = FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory() as scratch:
        report, profile = Path(scratch, "report"), Path(scratch, "profile")
        kohate.evaluate(arguments.model, ROOT / "data/sample/test.csv", report)
        flags += [f"--user-data-dir={profile}", f"--window-size={arguments.size}"]
        flags += [f"--screenshot={ROOT / 'docs/report.png'}"]
        subprocess.run([browser, *flags, (report / "report.html").as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
