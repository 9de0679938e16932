"""What every kind of live use shares: the policy, whether it may act, and the audits."""

import random

from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.gate.policy_file import Code, SavedPolicy
from skipbench.gate.probes import same_scores, scores_on
from skipbench.live.decider import Decider
from skipbench.live.monitor import Monitor, log
from skipbench.traces.store import FileName

AUDIT_SHARE = 0.05

_ALARM = "audits show that the policy breaks its promise; record fresh tasks and fit it again"


class Control:
    """Safe across threads. Raises `InputError` if the policy or the monitor's state cannot be read."""

    def __init__(self, policy: FileName | SavedPolicy, audit: float, state: FileName | None, code: Code) -> None:
        if not 0 <= audit <= 1:
            raise InputError(f"the audit share must be from 0 to 1, not {audit}")
        self.saved = saved = policy if isinstance(policy, SavedPolicy) else SavedPolicy.load(policy, code)
        self.origin, self._audit, self._mismatch = saved.origin, audit, ""
        identity = saved.name, saved.origin.setting, saved.origin.train, sorted(saved.fitted.thresholds.items())
        self.monitor = Monitor(saved.origin.risk, state, digest(identity))
        self._random = random.SystemRandom()
        if self.monitor.alarm:
            log.warning("Every step runs: %s", _ALARM)
        if not saved.fitted.thresholds and saved.fitted.note:
            self.switch_off(f"{saved.name}: {saved.fitted.note}")
        elif not saved.fitted.certified:
            log.warning("The policy %s is not certified, so it promises nothing", saved.name)
        self.switch_off(_changed_scores(saved))

    @property
    def off(self) -> str | None:
        """Why every step runs."""
        return self._mismatch or (_ALARM if self.monitor.alarm else None)

    def switch_off(self, reason: str | None) -> None:
        """For good, if there is a `reason`."""
        if reason and not self._mismatch:
            self._mismatch = reason
            log.warning("Every step runs: %s", reason)

    def expect(self, what: str, certified: object, live: object) -> None:
        if certified != live:
            self.switch_off(f"the policy was certified for the {what} {certified!r}, not {live!r}")

    def decider(self, task: str, tier: str | None = None, source: str | None = None) -> Decider:
        return Decider(self.saved, task, tier, source, self.off)

    def draw_ticket(self) -> int | None:
        """A ticket for the audit share of tasks, whatever they hold. It must be reported."""
        return self.monitor.ticket() if not self.off and self._random.random() < self._audit else None

    def promised_loss(self, loss: float, full_reward: float) -> float:
        """A loss whose mean is at most the risk just when the promise holds, as in `certificate.task_losses`."""
        return min(loss + self.origin.risk * (1 - full_reward), 1) if self.origin.track == "abort" else loss

    def report(self, ticket: int, loss: float | None) -> None:
        quiet = not self.monitor.alarm
        self.monitor.report(ticket, loss)
        if quiet and self.monitor.alarm:
            log.warning("Every step runs: %s (%g lost in %d audits)", _ALARM, self.monitor.loss, self.monitor.audits)


def _changed_scores(saved: SavedPolicy) -> str | None:
    """Scoring the probes also loads whatever the policy needs, so that the first live decision is quick."""
    origin = saved.origin
    if origin.reads_states:
        return "the policy reads hidden states, which live calls do not have"
    if origin.probe_scores is None:
        return None
    try:
        same = same_scores(origin.probe_scores, scores_on(origin.probes, saved.fitted, origin.track))
    except Exception as error:
        return f"the policy failed with {type(error).__name__}: {error}"
    return None if same else "the policy's code gives other scores than when it was certified"
