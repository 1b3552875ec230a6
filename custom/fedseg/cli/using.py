"""Subcommands that use a trained model."""

from pathlib import Path
from typing import Annotated

import typer

from fedseg.cli.options import DEVICE_HELP
from fedseg.terminal import console


def predict(
    model: Annotated[Path, typer.Argument(help="A run's model.safetensors.")],
    images: Annotated[Path, typer.Argument(help="An image, or a folder of images.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the masks.")],
    overlays: Annotated[bool, typer.Option("--overlays", help="Also paint each mask over its frame.")] = False,
    device: Annotated[str, typer.Option(help=DEVICE_HELP)] = "auto",
) -> None:
    """Segment images: one PNG of class indices for each, at its own size."""
    from rich.progress import Progress

    from fedseg.inference import OVERLAYS, other_files, predict_images

    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Segmenting", total=None)
        count = predict_images(
            model, images, out, overlays, device, lambda done, total: progress.update(bar, completed=done, total=total)
        )
    if skipped := other_files(images):
        console.print(f"Skipped {len(skipped)} files that are not images, such as {skipped[0]}.", style="yellow")
    console.print(f"Wrote {count} masks to {out}" + (f", and overlays to {out / OVERLAYS}." if overlays else "."))
