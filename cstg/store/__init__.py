"""Everything that cstg keeps: on disk, at a URL or in MLflow.

Nothing is imported here: the command line needs `home`, `atomic` and `scratch` before it pays for pandas.
"""
