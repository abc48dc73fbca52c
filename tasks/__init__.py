"""Thin Prefect tasks over the steps of an audit, and the only code that knows MLflow."""
