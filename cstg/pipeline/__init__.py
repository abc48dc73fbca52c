"""The steps of an audit as plain functions. `direct.run_audit` calls them in order, and so does the flow."""
