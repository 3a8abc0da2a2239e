"""Holds the ledger and the threads of a random history to what the world saw, and to what people were told."""

import json
import re
from collections import Counter, defaultdict
from datetime import timedelta
from typing import NamedTuple

from signoff.approvals import AuditLog

from .world import BUDGETS, HOOKS, LARGE, THREADS

# A worker takes what is due this soon without the clock's help.
SOON = 9


class Yes(NamedTuple):
    """A person's yes, with the action as the inbox returned it."""

    by: str
    args: dict
    preview: object
    version: int
    is_edit: bool = False


class Guarantees:
    """The history notes here what was acknowledged, and calls `check` after each step."""

    def __init__(self, world, agents, server, clock):
        self.world, self.agents, self.server, self.clock = world, agents, server, clock
        self.approvals, self.confirmations = defaultdict(list), defaultdict(list)
        self.accepted, self.said_by_staff = defaultdict(list), defaultdict(list)
        self.closed, self.actions = {}, {}
        self._histories, self._transcripts = defaultdict(list), defaultdict(dict)

    def check(self):
        database = self.agents["shop"].inbox.database
        before, self.actions = self.actions, {}
        for name, agent in self.agents.items():
            own = agent.inbox.history()
            assert {action.agent for action in own} <= {name}, "G9"
            self.actions |= {action.id: action for action in reversed(own)}
            with database.read() as tx:
                due = {key: seconds for backlog in agent.backlogs() for key, seconds in backlog.due(tx, 999).items()}
            for action in own:
                self._check_action(action)
                self._check_step(before.get(action.id), action)
                self._check_it_will_move(action, due)
            for thread in agent.threads():
                self._check_thread(agent, thread, due)
            self._check_budgets(own)
        assert before.keys() <= self.actions.keys(), "G5: an action was lost"
        assert {effect.key for effect in self.world.effects} <= self.actions.keys(), "G4: not recorded"
        for (name, tool), earlier in self.world.pauses.items():
            for action in (self.actions[effect.key] for effect in self.world.effects[earlier:]):
                assert action.agent != name or tool not in (None, action.tool), "it started during a pause"
        assert self.server.refused == [], "G6"
        assert self.world.violations == []
        # This compares each action with its last record, as well as each record with the one before.
        assert (verification := AuditLog(database).verify()), f"G7: {verification}"

    def _check_action(self, action):
        world, amount = self.world, action.args.get("amount", 1)
        runs = [effect for effect in world.effects if effect.key == action.id]
        assert action.tool in world.tools and amount > 0, "G1"
        assert (action.tool, action.user) != ("close_account", "mallory"), "G1"
        assert all(run == (action.id, action.user, action.args, action.preview) for run in runs), "G2, G9"
        if runs and action.tool != "email":
            needed = 0 if action.automatic else 1 + (amount > LARGE and "refund" in action.tool)
            assert len(self._agreeing(self.approvals, action)) >= needed, "G2"
            assert action.tool in ("credit", "cancel_order") or not action.automatic, "G2"
            assert action.tool != "cancel_order" or self._agreeing(self.confirmations, action) == {action.user}, "G2"
        assert self.closed.get(action.id, action.status) == action.status, "G3"
        assert len(runs) <= action.attempts <= (3 if action.tool == "safe_refund" else 1), "G4"
        if world.happened(action.id):
            assert action.status in ("running", "unknown", "accepted", "succeeded"), "G8"
        if action.status == "succeeded":
            assert world.happened(action.id) and action.id not in world.processing, "G8"
        for yes in self.approvals[action.id][-1:]:
            if yes.version == action.version:
                assert (yes.args, yes.by) == (action.args, action.approvals[-1].by), "G5: a decision was lost"
            else:
                assert yes.is_edit or action.tool == "cancel_order", "G5: a decision was voided for no reason"

    def _check_step(self, before, action):
        """Hooks, prices and the policy change only in steps of their own, so they held throughout this one."""
        world, (hook, failure) = self.world, self.world.broken
        is_broken = hook in HOOKS[action.tool] - {"reconcile"}
        assert before or not is_broken, "G3: a call passed a failing hook"
        if action.started_at and not (before and before.started_at):
            assert not is_broken and action.args.get("amount") != 13, "G3: it started past a failing hook"
            assert len(self._agreeing(self.approvals, action)) >= world.approvals_for(action.tool, action.args), "G3"
            assert action.tool != "cancel_order" or action.preview.amount == world.price, "G2"
            assert not action.expires_at or action.started_at < action.expires_at, "G3"
        if action.ended_at and not action.started_at and not (before and before.ended_at):
            reasons = {
                "failed": is_broken and failure == "no",
                "expired": action.expires_at and action.expires_at <= self.clock.now(),
                "cancelled": action.decided_by == "signoff" and action.thread_id,
            }
            assert action.id in self.closed or reasons.get(action.status), "G8: it ended through no fault of its own"

    def _check_it_will_move(self, action, due):
        if action.status in ("approved", "running"):
            assert action.id in due, "G5: no worker would ever take it"
            is_waiting = action.held and ("paused" not in action.cause or self.world.pauses)
            assert is_waiting or due[action.id] < SOON, "G5: a decision was not acted on"
        assert not action.held or action.cause, "G8: it is held, and does not say why"

    def _check_budgets(self, actions):
        since, spent = self.clock.now() - timedelta(hours=24), Counter()
        for action in actions:
            may_happen = not action.ended_at and action.status != "expired"
            counts = action.automatic and action.preview and action.approvals[0].at > since
            if counts and (may_happen or self.world.happened(action.id)):
                spent[action.user] += action.preview.amount
        per_user, for_all = BUDGETS
        assert max(spent.values(), default=0) <= per_user.amount and spent.total() <= for_all.amount, "a budget"

    def _check_thread(self, agent, thread, due):
        assert (agent.name, thread.user) == THREADS[thread.id], "G9"
        history = [json.dumps(message) for message in agent.history(thread.id)]
        later = iter(history)
        assert all(message in later for message in self._histories[thread.id]), "G5: a stored message changed"
        self._histories[thread.id] = history
        for action_id in re.findall(r"act_\w+", str(history)):
            assert (self.actions[action_id].agent, self.actions[action_id].user) == THREADS[thread.id], "G9"

        spoken = {each["seq"]: (each["from"], each["text"]) for each in agent.transcript(thread.id)}
        spoken = {seq: entry for seq, entry in spoken.items() if entry[0] != "action"}
        assert self._transcripts[thread.id].items() <= spoken.items(), "G5: the transcript changed"
        self._transcripts[thread.id] = spoken
        said = [text for speaker, text in spoken.values() if speaker == "customer"]
        assert len(set(said)) == len(said) and set(self.accepted[thread.id]) <= set(said), "G5"
        assert all(text.endswith(thread.id) for text in said), "G9"
        assert [text for speaker, text in spoken.values() if speaker == "staff"] == self.said_by_staff[thread.id], "G5"

        # If no worker would take a thread, there must be nothing to do in it.
        actions = [action for action in self.actions.values() if action.thread_id == thread.id]
        if all(due.get(key, SOON) >= SOON for key in (thread.id, *(action.id for action in actions))):
            is_waiting = any(action.ended_at is None and action.status != "accepted" for action in actions)
            status = "handoff" if thread.id in self.world.taken_over else "waiting" if is_waiting else "done"
            assert thread.status == status, "G5: a decision was not noticed"

    def _agreeing(self, given, action):
        return {yes.by for yes in given[action.id] if (yes.args, yes.preview) == (action.args, action.preview)}
