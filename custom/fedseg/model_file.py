"""The model file: weights in safetensors, with all that is needed to use them in its metadata."""

import hashlib
import json
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open

from fedseg.catalog import NETWORKS
from fedseg.errors import FedsegError
from fedseg.plan import Plan

FORMAT = "1"
Weights = dict[str, np.ndarray]  # float32, by the network's own names. Integer buffers are left out.
FROZEN = "frozen/"  # Before the names of a frozen encoder's weights.


class ModelSpec(BaseModel):
    model_config = ConfigDict(frozen=True)

    network: str
    classes: tuple[str, ...]
    image_size: tuple[int, int]
    # ImageNet's, for colours in 0..1.
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)
    decoder_size: tuple[int, int] = (160, 128)
    evidential: bool = False
    largest_component: bool = False
    nested_classes: bool = False

    @classmethod
    def from_plan(cls, plan: Plan) -> Self:
        return cls.model_validate(plan.model_dump(include=set(cls.model_fields)) | {"evidential": plan.is_evidential})


def encode_model(spec: ModelSpec, weights: Weights, frozen: Weights | None = None) -> bytes:
    weights = weights | {FROZEN + name: array for name, array in (frozen or {}).items()}
    metadata = {key: json.dumps(value) for key, value in spec.model_dump(exclude={"network"}).items()}
    return safetensors.numpy.save(weights, {"format": FORMAT, "network": spec.network, **metadata})


def read_model(path: Path) -> tuple[ModelSpec, Weights]:
    weights, metadata = read_arrays(path, "model", FORMAT)
    try:
        listed = {
            key: json.loads(metadata[key]) for key in metadata.keys() & ModelSpec.model_fields.keys() - {"network"}
        }
        spec = ModelSpec(network=metadata["network"], **listed)
    except (KeyError, ValueError) as error:
        raise FedsegError(f"{path} is not a fedseg model. Give the model.safetensors of a run.") from error
    if spec.network not in NETWORKS:
        raise FedsegError(f"{path} holds a '{spec.network}', which this fedseg does not know. Upgrade fedseg.")
    return spec, weights


def split_frozen(weights: Weights) -> tuple[Weights, Weights]:
    """A model file's trained weights, and its frozen ones."""
    frozen = {name.removeprefix(FROZEN): array for name, array in weights.items() if name.startswith(FROZEN)}
    return {name: array for name, array in weights.items() if not name.startswith(FROZEN)}, frozen


def digest_of(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(weights.items()):
        digest.update(repr((name, array.shape, array.dtype.str)).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def read_arrays(path: Path, kind: str, expected_format: str) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The arrays and metadata of one of our safetensors files, which messages call a `kind`."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            found = metadata.get("format", "")
            if not found.isdigit():
                raise FedsegError(f"{path} is not a fedseg {kind}: its metadata gives no format version.")
            if found != expected_format:
                raise FedsegError(
                    f"{path} has format {found}, but this fedseg reads {expected_format}. Upgrade fedseg."
                )
            return {name: file.get_tensor(name) for name in sorted(file.keys())}, metadata
    except (SafetensorError, OSError) as error:
        raise FedsegError(
            f"{path} cannot be read as a fedseg {kind} ({error}). Is it the right file, whole?"
        ) from error


def join_models(by_round: dict[int, Weights]) -> Weights:
    """Several rounds' models as one flat set of arrays, as files and messages need them."""
    return {f"{number}/{name}": array for number, weights in by_round.items() for name, array in weights.items()}


def split_models(arrays: Weights) -> dict[int, Weights]:
    by_round: dict[int, Weights] = {}
    for key, array in arrays.items():
        number, name = key.split("/", 1)
        by_round.setdefault(int(number), {})[name] = array
    return by_round
