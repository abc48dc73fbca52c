"""The typed records that an audit gives: its summary, its selections and its fitted models."""
