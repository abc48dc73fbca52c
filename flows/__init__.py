"""The Prefect flows, and what starts them."""
