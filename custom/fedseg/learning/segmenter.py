"""A network with its normalisation: frames in, classes out."""

from pkgutil import resolve_name

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fedseg.catalog import NETWORKS
from fedseg.learning.evidence import log_alpha
from fedseg.learning.networks import STRIDE
from fedseg.model_file import ModelSpec, Weights


class Segmenter(nn.Module):
    """Maps (N, 3, H, W) colours in 0..1, of any size, to (N, classes, H, W) logits."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec, device: torch.device, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        self.device = device
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network: nn.Module = resolve_name(NETWORKS[spec.network])(len(spec.classes))
        self.register_buffer("mean", torch.tensor(spec.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(spec.std).view(3, 1, 1))
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        padded = functional.pad((images - self.mean) / self.std, (0, -width % STRIDE, 0, -height % STRIDE))
        logits = self.network(padded.contiguous(memory_format=torch.channels_last))
        # Softmax over so few channels is far quicker with the classes apart.
        logits = logits[..., :height, :width].float().contiguous()
        return log_alpha(logits) if self.spec.evidential else logits

    def weights(self) -> Weights:
        state = self.network.state_dict()
        return {name: value.cpu().numpy().copy() for name, value in state.items() if value.is_floating_point()}

    def load_weights(self, weights: Weights) -> None:
        # Strict, but for batch norm's step counters, which torch fills in itself.
        self.network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    def upload(self, pixels: np.ndarray) -> Tensor:
        """Bytes to the device. From pinned memory the copy overlaps the GPU's work on the batch before."""
        tensor = torch.tensor(pixels)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor

    @torch.no_grad()
    def predict(self, frames: np.ndarray) -> Tensor:
        """Logits for (N, H, W, 3) frames at the network's size."""
        return self.eval()(to_colours(self.upload(frames)))

    def segment(self, frames: np.ndarray, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
        """Class indices for (N, H, W, 3) frames at the network's size, each brought to its own (height, width)."""
        masks = [
            functional.interpolate(one[None], shape, mode="bilinear")[0].max(dim=0).indices.byte().cpu().numpy()
            for one, shape in zip(self.predict(frames), shapes, strict=True)
        ]
        return [_largest_component(mask) for mask in masks] if self.spec.largest_component else masks


def _largest_component(mask: np.ndarray) -> np.ndarray:
    """Of all foreground classes together, since one may lie inside another."""
    count, regions, statistics, _ = cv2.connectedComponentsWithStats(mask)
    return mask * (regions == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()) if count > 2 else mask


def to_colours(pixels: Tensor) -> Tensor:
    """(N, H, W, 3 or more) bytes to (N, 3, H, W) colours in 0..1."""
    return pixels[..., :3].permute(0, 3, 1, 2) / 255
