"""Choosing where to compute, without ever falling back to the CPU in silence."""

import shutil
import subprocess

import torch

from fedseg.errors import FedsegError


def choose_device(choice: str) -> torch.device:
    """`auto` takes the GPU if the machine has one. A GPU that this torch cannot use is an error."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available() and not _machine_has_gpu()):
        return torch.device("cpu")
    try:
        device = torch.device("cuda" if choice == "auto" else choice)
        torch.cuda.set_device(device.index or 0)  # Or pinning memory would take a share of GPU 0 too.
        torch.backends.cudnn.benchmark = True  # Batches have one shape, so the search for kernels pays.
        torch.ones(1, device=device).add(1).item()  # A build for other GPUs fails only when a kernel runs.
    except (RuntimeError, AssertionError, AttributeError) as error:
        raise FedsegError(
            f"torch {torch.__version__} cannot use the GPU (device '{choice}'): {error}. "
            "Install a torch build that fits the GPU and its driver, or choose the device 'cpu'."
        ) from error
    return device


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Where it is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


def _machine_has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    return b"GPU" in subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, check=False).stdout
