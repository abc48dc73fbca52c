"""The one dictionary of terms, and the one spike-and-slab sampler over it."""
