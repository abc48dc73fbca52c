"""Reading tables, and turning them into what the model sees."""

from cstg.data.build import build_dataset, load_dataset
from cstg.data.dataset import Dataset
from cstg.data.read import read_matrix, read_table
from cstg.data.schema import Schema

__all__ = [
    "Dataset",
    "Schema",
    "build_dataset",
    "load_dataset",
    "read_matrix",
    "read_table",
]
