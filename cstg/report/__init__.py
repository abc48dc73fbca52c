"""Pages and pictures of results. The pages are single files with no script, so they open anywhere."""

from cstg.report.figures import heatmap_png, plot
from cstg.report.pages import notebook_view, render, render_comparison, render_history

__all__ = ["heatmap_png", "notebook_view", "plot", "render", "render_comparison", "render_history"]
