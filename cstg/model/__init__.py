"""The c-STG network and its trainer. This package needs only torch and NumPy."""
