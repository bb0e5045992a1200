"""The `kohate` command. Nothing heavy is imported until a command runs."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import typer

import kohate
from kohate.cli import commands
from kohate.cli.flags import with_flags
from kohate_core.errors import KohateError
from kohate_core.runtime.gpu_faults import gpu_fault

INTERRUPTED = 130


def _app(words: list[str]) -> typer.Typer:
    """`words` are the command line's, less its flags."""
    app = typer.Typer(
        help="Train a Korean hate-speech filter from a few hundred labels and a heap of raw comments.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    _add_commands(app, commands.TRAINING + commands.OTHERS, words)
    app.command()(commands.settings)
    data = typer.Typer(
        help="Fetch public data sets, and look into a corpus.", no_args_is_help=True, rich_markup_mode=None
    )
    data.command()(commands.fetch)
    _add_commands(data, [commands.inspect], words[1:] if words[:1] == ["data"] else [])
    app.add_typer(data, name="data")
    return app


def _add_commands(app: typer.Typer, listed: Iterable[Callable[..., None]], words: list[str]) -> None:
    """Only the command that is asked for gets its flags, since that imports its Python function."""
    for command in listed:
        name = command.__name__
        run = with_flags(command, getattr(kohate, name)) if words[:1] == [name] else lambda: None
        app.command(name, help=command.__doc__)(run)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kohate {kohate.__version__}")
        raise typer.Exit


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


def _say_interrupted(arguments: Sequence[str]) -> None:
    resumable = [command.__name__ for command in commands.TRAINING]
    if any(argument.startswith("--out") for argument in arguments):
        resumable.append("augment")
    can_resume = bool(arguments) and arguments[0] in resumable
    advice = " Finished work is kept: run the same command to go on." if can_resume else ""
    print(f"Interrupted.{advice}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    _show_messages()
    # torch then takes huge pages for large tensors, where page faults would cost a third of a CPU step.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _app([word for word in arguments if not word.startswith("-")])(arguments, prog_name="kohate")
    except KeyboardInterrupt:
        # While the command's modules load. Later, Typer turns Ctrl-C into this exit code.
        _say_interrupted(arguments)
        sys.exit(INTERRUPTED)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            _say_interrupted(arguments)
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
