"""The c-STG network and its training."""

from cstg.config.base import Settings


class ModelSettings(Settings):
    weighted: bool = True
