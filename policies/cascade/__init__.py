"""The probe cascade: the policy, and its paper's study."""

from skipbench.policies.cascade.policy import Cascade

__all__ = ["Cascade"]
