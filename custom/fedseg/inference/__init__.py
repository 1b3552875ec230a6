"""What users do with a trained model: predict, score, review labels and export."""

from fedseg.inference.model import Model, load_model

__all__ = ["Model", "load_model"]
