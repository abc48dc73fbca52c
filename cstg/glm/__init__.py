"""The one regression layer: families, the fitter, ridge penalties, robust variances and splines."""
