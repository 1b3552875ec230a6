"""The one training loop."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor

from fedseg.catalog import LEARNERS
from fedseg.data.batches import Batch, batches, steps_per_epoch
from fedseg.data.cache import CachedSplit
from fedseg.data.site import Annotation
from fedseg.learning.learners.base import Learner
from fedseg.learning.segmenter import Segmenter, to_colours
from fedseg.learning.tuning import Tuning
from fedseg.model_file import Weights
from fedseg.plan import Plan
from fedseg.stopwatch import Stopwatch

State = dict[str, np.ndarray]  # What a site carries between rounds: Adam's moments, and its learners' own.


@dataclass(frozen=True)
class Outcome:
    weights: Weights
    state: State
    loss: float
    steps: int


class Trainer:
    """Trains a round on one site's frames. The outcome follows from the arguments, never from an earlier call."""

    def __init__(self, plan: Plan, model: Segmenter, split: CachedSplit, site_name: str) -> None:
        self.plan = plan
        self.model = model
        self.split = split
        self.site_name = site_name
        self.learners: dict[Annotation, Learner] = {
            kind: resolve_name(LEARNERS[plan.learners[kind]])(plan, model)
            for kind in sorted({frame.annotation for frame in split.frames})
        }
        self.tuning = Tuning.choose(plan, model.device, len(split.frames))
        self._forward = torch.compile(model, dynamic=False) if self.tuning.compiled else model

    def train_round(
        self,
        round_number: int,
        weights: Weights,
        state: State,
        before_step: Callable[[], None] = lambda: None,
        stopwatch: Stopwatch | None = None,
    ) -> Outcome:
        """Rounds count from 1. `before_step` may raise to stop the round."""
        plan, stopwatch = self.plan, stopwatch or Stopwatch()
        self.model.load_weights(weights)
        self.model.train()
        optimizer = self._restore(state)
        random = np.random.default_rng([plan.seed, zlib.crc32(self.site_name.encode()), round_number])
        source = batches(self.split, plan.batch_size, random)
        epoch_steps = steps_per_epoch(len(self.split.frames), plan.batch_size)
        total_loss = torch.zeros((), device=self.model.device)

        for epoch in range((round_number - 1) * plan.local_epochs, round_number * plan.local_epochs):
            for _ in range(epoch_steps):
                before_step()
                with stopwatch.part("data"):
                    batch = next(source)
                with stopwatch.part("steps"):
                    total_loss += self._step(batch, optimizer, epoch / (plan.rounds * plan.local_epochs), random)

        steps = epoch_steps * plan.local_epochs
        return Outcome(self.model.weights(), self._state(optimizer), total_loss.item() / steps, steps)

    def _step(
        self, batch: Batch, optimizer: torch.optim.Optimizer, progress: float, random: np.random.Generator
    ) -> Tensor:
        """Nothing here waits for a GPU, so the next batch is drawn and uploaded while it works on this one."""
        loss = self._loss(batch, progress, random)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        for learner in self.learners.values():
            learner.after_step()
        return loss.detach()

    def _loss(self, batch: Batch, progress: float, random: np.random.Generator) -> Tensor:
        """One forward pass for all kinds. Labelled kinds count by their frames; the unlabelled term comes on top."""
        pixels = self.model.upload(batch.pixels)
        images, labels = to_colours(pixels), pixels[..., 3].long()
        targets = {}
        # The networks alone: they return float32 logits, so losses keep their precision.
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.tuning.bfloat16):
            for kind, rows in batch.rows.items():
                images[rows], targets[kind] = self.learners[kind].prepare(images[rows], labels[rows], random)
            logits = self._forward(images)
        labelled = sum(len(target) for kind, target in targets.items() if kind is not Annotation.NONE)
        terms = [
            self.learners[kind].loss(logits[rows], targets[kind], progress)
            * (1 if kind is Annotation.NONE else len(targets[kind]) / labelled)
            for kind, rows in batch.rows.items()
        ]
        return torch.stack(terms).sum()

    def _restore(self, state: State) -> torch.optim.Optimizer:
        for kind, learner in self.learners.items():
            learner.start_round(_section(state, kind))
        optimizer = torch.optim.Adam(self.model.parameters(), self.plan.learning_rate, fused=True)
        for name, parameter in self.model.network.named_parameters():
            for key, saved in _section(state, f"adam/{name}").items():
                # Fused Adam walks raw memory, so a moment must be laid out as its parameter is.
                like = torch.empty((), device=parameter.device) if key == "step" else torch.empty_like(parameter)
                optimizer.state[parameter][key] = like.copy_(saved)
        return optimizer

    def _state(self, optimizer: torch.optim.Optimizer) -> State:
        sections = {f"adam/{name}": optimizer.state[value] for name, value in self.model.network.named_parameters()}
        sections |= {kind.value: learner.state() for kind, learner in self.learners.items()}
        return {
            f"{section}/{key}": tensor.cpu().numpy().copy()
            for section, tensors in sections.items()
            for key, tensor in tensors.items()
        }


def _section(state: State, name: str) -> dict[str, Tensor]:
    prefix = f"{name}/"
    return {key.removeprefix(prefix): torch.tensor(value) for key, value in state.items() if key.startswith(prefix)}
