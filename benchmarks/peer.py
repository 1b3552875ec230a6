"""The peer: the same training as a careful user writes it from FLARE's and MONAI's tutorials, with none of fedseg.

Stock ScatterAndGather at its defaults, the simulator with a thread a site, a CacheDataset with dictionary transforms,
float32, and one torch thread a site. `python peer.py DATA WORK ROUNDS` prints when each round began and the last ended.
"""

import copy
import json
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import torch
from monai import transforms
from monai.data import CacheDataset, DataLoader, PILReader, load_decathlon_datalist, set_track_meta
from monai.networks.nets import UNet
from nvflare.apis.dxo import DXO, DataKind, MetaKey, from_shareable
from nvflare.apis.executor import Executor
from nvflare.apis.fl_context import FLContext
from nvflare.apis.shareable import Shareable
from nvflare.apis.signal import Signal
from nvflare.app_common.app_constant import AppConstants
from torch import Tensor
from torch.nn import functional

SIZE, BATCH = (128, 160), 8


class Network(UNet):
    def __init__(self) -> None:
        super().__init__(2, 3, 2, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2, norm="batch")


def loader(frames: list[dict[str, str]], keys: list[str], batch_size: int) -> DataLoader:
    pipeline = transforms.Compose(
        [
            transforms.LoadImaged(keys, PILReader(reverse_indexing=False), ensure_channel_first=True),
            transforms.Resized(keys, SIZE, mode=["area", "nearest"][: len(keys)]),
            transforms.NormalizeIntensityd("image", (123.7, 116.3, 103.5), (58.4, 57.1, 57.4), channel_wise=True),
            transforms.EnsureTyped(keys, track_meta=False),
            transforms.RandFlipd(keys, 0.5, spatial_axis=0),
            transforms.RandFlipd(keys, 0.5, spatial_axis=1),
        ]
    )
    dataset = CacheDataset([{key: frame[key] for key in keys} for frame in frames], pipeline, progress=False)
    return DataLoader(dataset, batch_size=batch_size, shuffle=True)


def endless(batches: DataLoader) -> Iterator[dict[str, Tensor]]:
    while True:
        yield from batches


def noise_robust_dice(logits: Tensor, labels: Tensor) -> Tensor:
    p, y = logits.softmax(1), functional.one_hot(labels, 2).permute(0, 3, 1, 2)
    return (((y - p).abs() ** 1.5).sum((0, 2, 3)) / ((y + p * p).sum((0, 2, 3)) + 1e-5)).mean()


class PeerExecutor(Executor):
    network: Network | None = None

    def _set_up(self, site: str) -> Network:
        torch.set_num_threads(1)
        frames = load_decathlon_datalist(Path(os.environ["PEER_DATA"], site, "datalist.json"))
        labelled = [frame for frame in frames if frame["annotation"] != "none"]
        unlabelled = [frame for frame in frames if frame["annotation"] == "none"]
        self.frames, self.noisy = len(frames), labelled[0]["annotation"] == "noisy"
        self.labelled = endless(loader(labelled, ["image", "label"], BATCH // 2 if unlabelled else BATCH))
        self.unlabelled = endless(loader(unlabelled, ["image"], BATCH // 2)) if unlabelled else None
        set_track_meta(False)
        network = Network()
        self.optimizer = torch.optim.Adam(network.parameters(), 1e-3)
        return network

    def execute(self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal) -> Shareable:
        network = self.network = self.network or self._set_up(fl_ctx.get_identity_name())
        weights = from_shareable(shareable).data
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        done = shareable.get_header(AppConstants.CURRENT_ROUND) / shareable.get_header(AppConstants.NUM_ROUNDS)
        ramp = math.exp(-5 * (1 - done) ** 2)
        teacher = copy.deepcopy(network).requires_grad_(False) if self.unlabelled else None

        for _ in range(math.ceil(self.frames / BATCH)):
            batch = next(self.labelled)
            images, labels = batch["image"], batch["label"][:, 0].long()
            if teacher and self.unlabelled:
                extra = next(self.unlabelled)["image"]
                box = torch.zeros(SIZE, dtype=torch.bool)
                top, left = torch.randint(38, (2,)).tolist()
                box[top : top + 90, left : left + 113] = True
                target = teacher(extra).softmax(1)
                target = torch.where(box, target.roll(1, 0), target)
                images = torch.cat([images, torch.where(box, extra.roll(1, 0), extra)])
            logits = network(images)
            loss = functional.cross_entropy(logits[: len(labels)], labels, ignore_index=255)
            if self.noisy:
                loss = loss + 0.1 * (1 - ramp) * noise_robust_dice(logits, labels)
            if teacher:
                loss = loss + 0.1 * ramp * ((logits[len(labels) :].softmax(1) - target) ** 2).sum(1).mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            if teacher:
                for slow, fast in zip(teacher.parameters(), network.parameters(), strict=True):
                    slow.lerp_(fast.detach(), 0.01)

        change = {name: value.numpy() - weights[name] for name, value in network.state_dict().items()}
        return DXO(DataKind.WEIGHT_DIFF, change, {MetaKey.NUM_STEPS_CURRENT_ROUND: self.frames}).to_shareable()


def write_job(folder: Path, sites: list[str], rounds: int) -> None:
    stock = "nvflare.app_common"
    server = {
        "components": [
            {
                "id": "persistor",
                "path": "nvflare.app_opt.pt.file_model_persistor.PTFileModelPersistor",
                "args": {"model": {"path": "peer.Network"}},
            },
            {"id": "shareable_generator", "path": f"{stock}.shareablegenerators.FullModelShareableGenerator"},
            {"id": "aggregator", "path": f"{stock}.aggregators.InTimeAccumulateWeightedAggregator"},
        ],
        "workflows": [
            {
                "id": "scatter_and_gather",
                "path": f"{stock}.workflows.scatter_and_gather.ScatterAndGather",
                "args": {"min_clients": len(sites), "num_rounds": rounds, "persistor_id": "persistor"},
            }
        ],
    }
    client = {"executors": [{"tasks": ["train"], "executor": {"path": "peer.PeerExecutor"}}]}
    for part in ("config", "custom"):
        (folder / "app" / part).mkdir(parents=True)
    for party, config in (("server", server), ("client", client)):
        (folder / f"app/config/config_fed_{party}.json").write_text(json.dumps({"format_version": 2} | config))
    (folder / "meta.json").write_text(json.dumps({"name": "peer", "deploy_map": {"app": ["server", *sites]}}))
    shutil.copy(__file__, folder / "app/custom")


def main(data: Path, work: Path, rounds: int) -> None:
    sites = sorted(path.parent.name for path in data.glob("*/datalist.json"))
    write_job(work / "job", sites, rounds)
    command = ["-m", "nvflare.cli", "simulator", work / "job", "-w", work / "workspace", "-t", str(len(sites))]
    environment = os.environ | {"PEER_DATA": str(data.resolve())}
    log = subprocess.run([sys.executable, *command], env=environment, capture_output=True, text=True).stdout
    marks = re.findall(r"(\d{4}-\S+ \S+) .*(?:Round \d+ started|Finished ScatterAndGather)", log)
    if len(marks) != rounds + 1 or log.count("ACCEPTED") != rounds * len(sites):
        sys.exit(f"The peer did not finish:\n{log[-3000:]}")
    print(json.dumps([datetime.fromisoformat(mark).timestamp() for mark in marks]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
