"""Federated surgical instrument segmentation from imperfect labels, on NVIDIA FLARE."""

__version__ = "0.1.0"
