"""The `fedseg` command. Each subcommand imports what it needs, so that `--help` answers at once."""

from fedseg import terminal
from fedseg.cli import training, using

app = terminal.command_group("Train one surgical instrument segmentation model across hospitals, with NVIDIA FLARE.")
for command in (training.simulate, training.job, using.predict):
    app.command()(command)


def main() -> None:
    terminal.run(app)
