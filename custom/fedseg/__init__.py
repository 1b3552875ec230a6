"""Federated surgical instrument segmentation from imperfect labels, on NVIDIA FLARE.

The names in `__all__` are the whole Python API. Everything else in the package may change in any release.
"""

from typing import TYPE_CHECKING

from fedseg.errors import FedsegError

if TYPE_CHECKING:
    from fedseg.inference import Model, load_model

__version__ = "0.1.0"
__all__ = ["FedsegError", "Model", "__version__", "load_model"]


def __getattr__(name: str) -> object:
    """Every command imports this file, and few of them need NumPy and OpenCV."""
    if name not in __all__:
        raise AttributeError(f"module 'fedseg' has no attribute '{name}'")
    from fedseg import inference

    return getattr(inference, name)


def __dir__() -> list[str]:
    return __all__
