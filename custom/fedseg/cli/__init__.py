"""The `fedseg` command. Each subcommand imports what it needs, so that `--help` answers at once."""

from fedseg import terminal
from fedseg.cli import deploying, studying, training, using

app = terminal.command_group("Train one surgical instrument segmentation model across hospitals, with NVIDIA FLARE.")
for command in (training.simulate, training.job, studying.study):
    app.command()(command)
for model_command in (using.predict, using.evaluate, using.review, using.export):
    app.command(rich_help_panel="A trained model")(model_command)
for kit_command in (deploying.provision, deploying.site, deploying.submit, deploying.follow):
    app.command(rich_help_panel="Real kits")(kit_command)


def main() -> None:
    terminal.run(app)
