"""Trained models: encoding, locking, the model file and its migrations."""

from skewstream.serving.conversion import to_river
from skewstream.serving.model_file import load_model, save_model
from skewstream.serving.training import train_model

__all__ = ["load_model", "save_model", "to_river", "train_model"]
