"""Every setting and default, validated."""

from cstg.config.audit import AuditConfig
from cstg.config.model import ModelSettings
from cstg.config.run import RunSettings
from cstg.config.table import TableSettings

__all__ = ["AuditConfig", "ModelSettings", "RunSettings", "TableSettings"]
