"""The ``dorf`` command. Each subcommand is the function ``command`` in the module of its name."""

import gc
import os
import signal
import sys
from collections import Counter
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from dorf import __version__
from dorf._util.files import remove_drafts
from dorf._util.terminal import plain_output
from dorf.errors import DorfError

COMMANDS = (
    "demo",
    "info",
    "extract",
    "check",
    "evaluate",
    "train",
    "predict",
    "calibrate",
    "adapt",
    "show",
    "monitor",
    "record",
    "live",
)
_SIGNALLED = 128
"""A shell reports the end by a signal as this plus the signal's number."""


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is repeated, unless it takes a list or the repetition changes nothing."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, count in Counter(given).items():
            if not isinstance(option, TyperOption) or option.multiple:
                continue
            if count > 1 and (option.secondary_opts or not option.is_flag):
                ctx.fail(f"{option.opts[0]} is given {count} times, but {self.name} takes it once.")
        return super().parse_args(ctx, args)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dorf {__version__}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """Wi-Fi gesture and activity recognition that works for people it was never trained on."""


def build_app(arguments: list[str]) -> typer.Typer:
    """The application, with only the command that ``arguments`` name: the others would cost start-up time."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_options)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command(name, cls=_Command)(import_module(f"dorf.cli.{name}").command)
    return app


def main() -> None:
    """Run the command line. A failure is one line on standard error and exit status 1."""
    signals: list[int] = []

    def unwind(number: int, frame: object) -> None:
        signals.append(number)
        raise KeyboardInterrupt(signal.Signals(number).name)

    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, unwind)
    try:
        with plain_output():
            _run()
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != _SIGNALLED + signal.SIGINT:
            raise
        # Files are whole by now, and unloading PyTorch would take a second.
        remove_drafts()
        if signals:  # A service manager takes this, and no exit status, for a clean stop.
            signal.signal(signals[0], signal.SIG_DFL)
            signal.raise_signal(signals[0])
        os._exit(_SIGNALLED + signal.SIGINT)
    finally:
        gc.freeze()  # Python's last collection walks every module, which takes half a second with PyTorch.


def _run() -> None:
    try:
        try:
            build_app(sys.argv[1:])(prog_name="dorf")
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
    except BrokenPipeError:
        # Python would flush the closed pipe again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except DorfError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("there is not enough memory for this input")


def _fail(reason: str) -> None:
    print(f"error: {reason}", file=sys.stderr)
    sys.exit(1)
