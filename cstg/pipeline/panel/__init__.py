"""From discoveries to the panel: a small frozen model of them, which a second cohort can put to the test."""

from cstg.pipeline.panel.steps import freeze_panel

__all__ = ["freeze_panel"]
