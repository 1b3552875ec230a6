"""Learning from strokes, by first growing them into masks along the frame's own edges."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from fedseg.data.site import UNLABELLED
from fedseg.learning.examples import Examples, upload
from fedseg.learning.learners.base import Learner


class Watershed(Learner):
    """The masks are rough, but err to both sides alike, which the model averages out. They are made on the host."""

    def prepare(self, examples: Examples, random: np.random.Generator) -> Examples:
        reliefs, strokes = _relief(examples.images).cpu().numpy(), examples.labels.byte().cpu().numpy()
        masks = [
            marks if has_boxes else flooded(relief, marks, self.plan.stroke_reach)
            for relief, marks, has_boxes in zip(reliefs, strokes, examples.has_boxes, strict=True)
        ]
        return replace(examples, labels=upload(np.stack(masks), examples.labels.device).long())

    def loss(self, logits: Tensor, examples: Examples, progress: float) -> Tensor:
        return self.mask_loss(logits, examples)


def flooded(relief: np.ndarray, strokes: np.ndarray, reach: float | None) -> np.ndarray:
    """A pixel takes the class of the stroke that floods it first. Beyond `reach` of all instruments is background."""
    marked = strokes != UNLABELLED
    seeds = np.where(marked, strokes.astype(np.int32) + 1, 0)
    if reach and marked.any():
        distance = cv2.distanceTransform((seeds <= 1).astype(np.uint8), cv2.DIST_L2, 3)
        seeds[distance > reach * strokes.shape[1]] = 1
    if not (seeds == 1).any():  # Nothing would stop an instrument from filling the frame.
        return strokes
    # OpenCV leaves out the outermost pixels, and marks the lines where floods meet with -1.
    basins = cv2.watershed(np.pad(relief, ((1, 1), (1, 1), (0, 0)), "edge"), np.pad(seeds, 1))[1:-1, 1:-1]
    # On a line, instruments win: a frame's edges are blurred into them.
    beside = cv2.dilate(basins.clip(1).astype(np.uint8), np.ones((3, 3), np.uint8))
    return np.where(basins > 0, basins, beside).astype(np.uint8) - 1


def _relief(images: Tensor) -> Tensor:
    """(N, H, W, 3) bytes: the shares of red and of blue, and a little log brightness, so that shading is no edge."""
    colours = images.float() * 255 + 10
    brightness = colours.sum(dim=1)
    channels = [400 * colours[:, 0] / brightness, 400 * colours[:, 2] / brightness, 30 * brightness.log() - 90]
    return torch.stack(channels, dim=-1).clamp(0, 255).byte()
