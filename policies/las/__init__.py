"""LAS: its gate, its scheduler, their ablations and the rule router."""

from skipbench.policies.las.policy import LAS, LASGate, LASScheduler
from skipbench.policies.las.rules import LASRules

__all__ = ["LAS", "LASGate", "LASRules", "LASScheduler"]
