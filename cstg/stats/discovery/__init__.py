"""Discoveries at a false discovery rate, their effects, and the differences between contexts."""
