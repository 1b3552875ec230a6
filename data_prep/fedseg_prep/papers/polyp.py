"""FedEvi's endoscopic polyp data set."""

from functools import partial
from pathlib import Path

import numpy as np

from fedseg.data.images import Picture
from fedseg_prep.importing import Stored
from fedseg_prep.masks.smoothing import cut_at_middle, is_smoothed
from fedseg_prep.masks.values import count_values
from fedseg_prep.papers.fedevi import Centre, DataSet
from fedseg_prep.papers.labels import decoded, read_mask_of
from fedseg_prep.papers.pictures import store_pictures
from fedseg_prep.papers.squares import padded

ENCODING = {0: 0, 255: 1}


def _store(_: Centre, folder: Path, stage: Path, size: int) -> tuple[list[Stored], list[str]]:
    return store_pictures(folder, stage, _label, partial(padded, side=size))


def _label(path: Path, frame: Picture) -> tuple[np.ndarray, list[str]]:
    mask = read_mask_of(frame, path)
    if is_smoothed(mask, count_values(mask.values)):
        return decoded(path, cut_at_middle(mask.values), ENCODING), ["JPEG or smoothed mask, thresholded at the middle"]
    return decoded(path, mask.values, ENCODING), []


POLYP = DataSet(
    "fedevi-polyp",
    ("background", "polyp"),
    (
        Centre("Kvasir", (700, 100, 200)),
        Centre("ETIS", (138, 19, 39)),
        Centre("CVC-ColonDB", (267, 37, 75), public_count=380),
        Centre("CVC-ClinicDB", (429, 61, 122)),
    ),
    _store,
)
