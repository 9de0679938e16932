"""`lookahead`: signals feed forecasts, induction turns those into scores, and a ladder of prices is certified."""

from skipbench.policies.lookahead.policy import Lookahead

__all__ = ["Lookahead"]
