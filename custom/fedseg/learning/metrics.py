"""One frame's scores. MONAI's own IoU and Dice skip frames with no instrument, where false alarms must count."""

import math

import numpy as np
import torch
from monai.metrics.utils import get_edge_surface_distance

from fedseg.data.site import UNLABELLED


def overlap_scores(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """IoU and Dice, averaged over the foreground classes in the truth. With none there, 1 if none is predicted."""
    known = truth != UNLABELLED
    if not known.any():
        return {}
    ious = {}
    for index in _foreground_classes(truth):
        wanted, found = truth == index, (predicted == index) & known
        ious[f"iou_{index}"] = np.count_nonzero(wanted & found) / np.count_nonzero(wanted | found)
    if not ious:
        return dict.fromkeys(("iou", "dice"), float(not predicted[known].any()))
    iou = float(np.mean(list(ious.values())))
    dice = float(np.mean([2 * value / (1 + value) for value in ious.values()]))
    return {"iou": iou, "iou_present": iou, "dice": dice, **ious}


def boundary_scores(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """HD95 in pixels. A miss or a false alarm costs the frame's diagonal; a rightly empty frame has no boundary."""
    predicted = np.where(truth == UNLABELLED, 0, predicted)
    diagonal = math.hypot(*truth.shape)
    classes = _foreground_classes(truth)
    if not classes:
        return {"hd95": diagonal} if predicted.any() else {}
    distances = [_hd95(predicted == c, truth == c) if (predicted == c).any() else diagonal for c in classes]
    return {"hd95": float(np.mean(distances))}


def annotated_scores(predicted: np.ndarray, label: np.ndarray) -> dict[str, float]:
    """All that scribbles or sloppy masks can tell: agreement on the pixels that they mark."""
    known = label != UNLABELLED
    return {"annotated_accuracy": float((predicted == label)[known].mean())} if known.any() else {}


def _foreground_classes(truth: np.ndarray) -> list[int]:
    return [int(index) for index in np.unique(truth[(truth > 0) & (truth != UNLABELLED)])]


def _hd95(predicted: np.ndarray, truth: np.ndarray) -> float:
    _, both_ways, _ = get_edge_surface_distance(torch.from_numpy(predicted), torch.from_numpy(truth), symmetric=True)
    return max(float(np.percentile(distances, 95)) for distances in both_ways)
