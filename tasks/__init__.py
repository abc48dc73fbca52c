"""The steps of an audit as Prefect tasks, and the only code that knows MLflow."""
