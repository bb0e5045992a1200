"""The `kohate` command. Nothing heavy is imported until a command runs."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from kohate import __version__
from kohate.cli import building, using
from kohate.cli.calibrate import calibrate
from kohate.cli.evaluate import evaluate
from kohate.cli.predict import predict
from kohate.cli.serve import serve
from kohate_core.errors import KohateError
from kohate_core.runtime.gpu_faults import gpu_fault

app = typer.Typer(
    help="Train a Korean hate-speech filter from a few hundred labels and a heap of raw comments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (*building.COMMANDS, predict, serve, evaluate, calibrate, *using.COMMANDS):
    app.command()(_command)
app.add_typer(using.data, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kohate {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


def _show_messages() -> None:
    log = logging.getLogger("kohate")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    # accelerate imports DeepSpeed whenever it is installed, and DeepSpeed then says this on standard output.
    logging.getLogger("DeepSpeed").addFilter(lambda record: "accelerator to CPU" not in record.getMessage())
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "0" if sys.stderr.isatty() else "1")


def _is_full_disk(error: Exception) -> bool:
    """safetensors and torch report it in exceptions of their own."""
    return any(cause in str(error) for cause in ("No space left on device", "File too large", "Disk quota"))


def main(arguments: Sequence[str] | None = None) -> None:
    _show_messages()
    # torch then takes huge pages for large tensors, where page faults would cost a third of a CPU step.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="kohate")
    except SystemExit as stop:
        if stop.code == 130:
            print("Interrupted. Finished work is kept: run the same command to go on.", file=sys.stderr)
        raise
    except Exception as error:
        if _is_full_disk(error):
            message = f"The disk is full ({error}). Free some space, and run the same command to go on."
        elif isinstance(error, KohateError | OSError):
            message = str(error)
        elif isinstance(error, ModuleNotFoundError):
            message = (
                f"This needs a library that is not installed ({error}). Install the whole of kohate: run "
                "`pip install .` in its folder. A light install runs a network only after `kohate export`."
            )
        elif fault := gpu_fault(error):
            message = str(fault)
        else:
            raise
        print(f"kohate: {message}", file=sys.stderr)
        sys.exit(2)
