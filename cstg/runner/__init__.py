"""An audit from settings to a stored result. The flow, `--direct` and `cstg.audit` all run these steps."""
