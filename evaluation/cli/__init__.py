"""The command line. Each command is a module here, and imports what is heavy only when it runs."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from ...formulations.errors import InputError
from ...formulations.gaps import BoundBeaten
from ..defaults import YOUNG_OBJECTS
from ..render.terminal import BAD_INPUT, FAILED, complain
from .interrupt import interruptible

# Each command's name, and its `module:function` in this package.
COMMANDS = {
    "compare": "compare:compare",
    "solve": "solve:solve",
    "score": "score:score",
    "build": "build:build",
    "train": "train:train",
    "plan": "plan:plan",
    "report": "report:report",
    "check": "check:check",
    "list": "listing:listing",
}


def application() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name, target in COMMANDS.items():
        module, _, function = target.partition(":")
        app.command(name)(getattr(import_module(f".{module}", __name__), function))
    return app


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # Collecting the libraries' objects would only delay the exit.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with interruptible():
            application()(prog_name="cachegap")
    except (InputError, MemoryError) as error:
        complain(str(error) if isinstance(error, InputError) else "there is not enough memory for this instance")
        sys.exit(BAD_INPUT)
    except BoundBeaten as error:
        complain(str(error))
        sys.exit(FAILED)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cachegap {version('cachegap')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """How far is a caching policy from the best possible? Try: cachegap compare placement-small"""
