"""LW2S: the policy, its thresholds and its failure classes."""

from skipbench.policies.lw2s.policy import LW2S

__all__ = ["LW2S"]
