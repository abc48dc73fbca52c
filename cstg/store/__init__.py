"""Everything that cstg keeps on disk.

Nothing is imported here: the command line needs `home`, `atomic` and `secrets` before it pays for pandas.
"""
