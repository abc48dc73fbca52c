"""The c-STG network and its trainer. This package needs only NumPy, and torch for a GPU or without a C compiler."""
