"""A trained model's scores on a site folder, by the same code that scores a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from fedseg.data.cache import cache_site
from fedseg.data.site import SPLITS, Annotation, Site
from fedseg.errors import FedsegError
from fedseg.inference.model import load_segmenter
from fedseg.scores import Scores, pool


class Evaluation(BaseModel):
    format: int = 1
    scores: Scores
    splits: dict[str, Scores]
    synthetic: bool


def evaluate_site(model_path: Path, folder: Path, splits: Sequence[str] = SPLITS, device: str = "auto") -> Evaluation:
    """Scores on the frames of `splits` that have full masks."""
    site = Site.read(folder)
    full = {split: [frame for frame in site.splits[split] if frame.annotation is Annotation.FULL] for split in SPLITS}
    chosen = {split: frames if split in splits else [] for split, frames in full.items()}
    if not any(chosen.values()):
        elsewhere = " or ".join(f"--split {split}" for split in SPLITS if full[split])
        raise FedsegError(
            f"{folder} has no full masks in {', '.join(splits)}, and no other kind of label gives a score. "
            + (f"Use {elsewhere}." if elsewhere else "Outline the instruments in some frames, and import them.")
        )
    model = load_segmenter(model_path, device, site)
    from fedseg.learning.evaluation import evaluate

    with TemporaryDirectory(prefix="fedseg-") as cache:
        data = cache_site(replace(site, splits=chosen), model.spec.image_size, Path(cache))
        tallies = {split: evaluate(model, data, split) for split in SPLITS if chosen[split]}
    return Evaluation(
        scores=pool(tallies.values()).scores(site.classes),
        splits={split: tally.scores(site.classes) for split, tally in tallies.items()},
        synthetic=site.synthetic,
    )
