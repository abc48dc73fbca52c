"""From a table to what the model sees: roles, types, contexts, resamples and checks."""

from cstg.data.build import build_dataset, load_dataset
from cstg.data.dataset import Dataset
from cstg.data.matrix import read_matrix
from cstg.data.schema import Encoder, Schema

__all__ = ["Dataset", "Encoder", "Schema", "build_dataset", "load_dataset", "read_matrix"]
