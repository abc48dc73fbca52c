"""Reading tables, and turning them into what the model sees."""

from cstg.data.build import build_dataset, load_dataset
from cstg.data.contexts import ReferenceContexts
from cstg.data.dataset import Dataset
from cstg.data.read import read_matrix, read_table
from cstg.data.schema import Schema
from cstg.data.sources import data_files, redact

__all__ = [
    "Dataset",
    "ReferenceContexts",
    "Schema",
    "build_dataset",
    "data_files",
    "load_dataset",
    "read_matrix",
    "read_table",
    "redact",
]
