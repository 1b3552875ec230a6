"""What the two commands share: a console on which users' text stays text, and one way to fail."""

import signal
import sys

import typer
from rich.console import Console

from fedseg.errors import FedsegError

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def command_group(summary: str) -> typer.Typer:
    """Its help is plain text: Rich's panels would add half again to the time that `--help` takes."""
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"max_content_width": 120},
    )


def run(app: typer.Typer) -> None:
    # Leave through the clean-up code when terminated, as on Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (FedsegError, OSError) as error:
        sys.exit(f"Error: {error}")
