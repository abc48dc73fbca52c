"""Rows that two tables share."""
