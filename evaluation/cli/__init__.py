"""The command line. A command parses its options and calls the rest, which it imports only when it runs."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from ...formulations.errors import InputError
from ...formulations.gaps import BoundBeaten
from ..defaults import YOUNG_OBJECTS
from ..render.terminal import complain
from .exit import BAD_INPUT, FAILED, interruptible


def application() -> typer.Typer:
    from .check import check
    from .compare import compare, report
    from .listing import listing
    from .plan import plan
    from .single import build, score, solve
    from .train import train

    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for command in (compare, solve, score, build, train, plan, report, check):
        app.command()(command)
    app.command("list")(listing)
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
