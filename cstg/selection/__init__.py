"""Selectors, their tuning, and their training on resamples."""
