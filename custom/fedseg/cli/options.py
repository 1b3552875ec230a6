"""Arguments that several subcommands share."""

from typing import Annotated

import typer

JobName = Annotated[str, typer.Argument(metavar="JOB", help="A job folder, or a shipped job's name such as fedseg.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a plan key. The value is YAML.")
]
Sites = Annotated[str | None, typer.Option(metavar="A,B,C", help="The sites to use. By default, all connected.")]
WithCode = Annotated[
    bool, typer.Option("--with-code", help="Bundle fedseg into the job, for kits that allow job code.")
]
DEVICE_HELP = "auto, cpu, cuda or cuda:N."


def site_names(text: str | None) -> list[str]:
    return [] if text is None else [name.strip() for name in text.split(",")]
