"""The commands for the papers' data sets. Each imports what it needs, so that --help is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fedseg.errors import FedsegError
from fedseg.terminal import console
from fedseg_prep.options import chosen

if TYPE_CHECKING:
    from fedseg_prep.papers.fedevi import DataSet

Download = Annotated[Path, Argument(metavar="DOWNLOAD", help="The folder that holds the unpacked data set.")]
Out = Annotated[Path, Option(metavar="DIR", help="Gets a folder for each site: new, or empty.")]
Centres = Annotated[str | None, Option(metavar="A,B", help="Import only these centres.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Decides the split.")]
Size = Annotated[int, Option(min=16, max=8192, metavar="PIXELS", help="The side of the stored square.")]


def polyp(download: Download, out: Out, centres: Centres = None, seed: Seed = 0, size: Size = 384) -> None:
    """Import FedEvi's four centres of endoscopic polyp frames."""
    from fedseg_prep.papers.polyp import POLYP

    _import_centres(POLYP, download, out, centres, seed, size)


def _import_centres(data_set: "DataSet", download: Path, out: Path, centres: str | None, seed: int, size: int) -> None:
    from fedseg_prep.papers.fedevi import import_centres, table_of

    names = chosen("--centres", centres, [centre.name for centre in data_set.centres])
    _check_download(download)
    sites, notes = import_centres(data_set, download, out, names, seed, size)
    console.print(f"Classes: {', '.join(f'{index} {name}' for index, name in enumerate(data_set.classes))}")
    console.print(table_of(data_set, sites))
    for note in notes:
        console.print(note, style="yellow" if "Warning" in note else None)
    _point_to_contact_sheets(out)


def _check_download(download: Path) -> None:
    if not download.is_dir():
        raise FedsegError(f"{download} is not a folder. Unpack the data set, and give the folder that holds it.")


def _point_to_contact_sheets(out: Path) -> None:
    from fedseg_prep.contact_sheet import CONTACT_SHEET

    console.print(f"Look at {out / '*' / CONTACT_SHEET} to see the labels over their frames.")


COMMANDS = (polyp,)
