"""Random histories of two agents, their gates, customers, staff, faults and crashes keep every guarantee.

`HISTORIES=500` in the environment runs more of them, and `FIRST_HISTORY` gives the first one's seed.
"""

import os
import random
from contextlib import ExitStack, suppress
from decimal import Decimal

import pytest
from proofs.rig.guarantees import Guarantees, Yes
from proofs.rig.shop import sql
from proofs.rig.tap import tapped
from proofs.rig.world import EXPIRY, HOOKS, THREADS, Crash, World

from signoff.approvals import ApprovalError
from signoff.graph import Agent, LeaseLost, RunError
from signoff.storage.tables import metadata

LEASE, PAST_ANY_BACKOFF, STEPS = 600, 1000, 25

PAYMENTS = [
    *((tool, f'{{"amount": {amount}}}') for tool in ("refund", "safe_refund") for amount in (5, 6, 500)),
    *(("credit", f'{{"amount": {amount}}}') for amount in (9, 10, 16, 20, 25)),
    *[("cancel_order", "{}")] * 3,
]
CALLS = [
    *PAYMENTS,
    *((tool, "{}") for tool in ("email", "email", "close_account", "look_up", "wire_money")),
    *(("refund", arguments) for arguments in ('{"amount": 13}', '{"amount": -1}', '{"amount": 1')),
]
# What happens during a run, and where: a place, and how many such places pass first.
TROUBLES_OF_A_PAYMENT = [
    *((kind, "tool", 0) for kind in ("crash", "stall", "early webhook")),
    *((kind, "ending", 0) for kind in ("refusal", "exception", "error", "error after paying", "accepted", "accepted")),
    *((kind, "check", 0) for kind in ("stall", "approval", "cancellation", "pause")),
    *(("crash", point, later) for point in ("before commit", "after commit") for later in range(4)),
]
TROUBLES = [
    *TROUBLES_OF_A_PAYMENT,
    *((kind, "model", 0) for kind in ("stall", "approval", "cancellation", "takeover")),
    *[None] * 20,
]
WEIGHTS = {}


class NothingToDraw(Exception):
    """The step has nothing to work on, so another is drawn."""


def step(weight):
    """Makes a method a step of histories, drawn this often."""

    def register(method):
        WEIGHTS[method] = weight
        return method

    return register


class History:
    def __init__(self, seed, world, agents, server, clock):
        self.random, self.world, self.agents, self.clock = random.Random(seed), world, agents, clock
        self.guarantees = Guarantees(world, agents, server, clock)
        self.sent, self.keys, self.calls, self.story = 0, {}, {}, []

    def run(self):
        while len(self.story) < STEPS:
            [method] = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
            self.story.append([method.__name__])
            try:
                method(self)
            except NothingToDraw:
                self.story.pop()
            else:
                self.guarantees.check()
        self.bring_to_an_end()

    def draw(self, choices):
        if not choices:
            raise NothingToDraw
        choice = self.random.choice(list(choices))
        self.story[-1].append(choice)
        return choice

    def if_possible(self, step):
        with suppress(NothingToDraw):
            step()

    def having(self, *statuses):
        actions = [action for agent in self.agents.values() for action in reversed(agent.inbox.history())]
        return [action for action in actions if action.status in statuses]

    def inbox_of(self, action):
        return self.agents[action.agent].inbox

    def known_threads(self):
        return sorted(thread.id for agent in self.agents.values() for thread in agent.threads())

    def attempt(self, work, trouble):
        """Do `work` through `trouble`. Gives its result if that was acknowledged."""
        world = self.world
        world.trouble, world.meanwhile = trouble, {
            "crash": lambda: setattr(world, "dead", True),
            "stall": lambda: self.work(LEASE),
            "early webhook": lambda: self.webhook(world.effects[-1].key, True),
            "approval": lambda: self.if_possible(self.approve),
            "cancellation": lambda: self.if_possible(self.turn_down),
            "pause": self.pause,
            "takeover": lambda: self.if_possible(self.take_over),
        }  # fmt: skip
        try:
            return work()
        except (Crash, LeaseLost):
            return None
        finally:
            crashed, world.trouble, world.dead, world.reply = world.dead, None, False, []
            if crashed:
                self.clock.advance(LEASE)

    def checked_run(self, thread, work, trouble):
        was_taken_over = thread in self.world.taken_over
        if run := self.attempt(work, trouble):
            assert {(each.agent, each.user, each.thread_id) for each in run.actions} <= {(*THREADS[thread], thread)}
            assert run.status == "handoff" or not was_taken_over
        return run

    def move_on(self, action, trouble):
        """As whoever asked for the action would."""
        if action.thread_id:
            self.checked_run(action.thread_id, lambda: self.agents[action.agent].resume(action.thread_id), trouble)
        elif action.id in self.calls:
            self.call(*self.calls[action.id], trouble)

    def call(self, name, user, key, tool, arguments, trouble):
        outcome = self.attempt(lambda: self.agents[name].gate.call(tool, arguments, key=key, user=user), trouble)
        first = self.keys.get((name, user, key))
        if outcome and first:
            same = first[1:] == (tool, arguments)
            assert (outcome.action and outcome.action.id) == (first[0] if same else None), "a key names one action"
        if outcome and outcome.action:
            assert (outcome.action.agent, outcome.action.user, outcome.action.tool) == (name, user, tool), "G9"
            assert outcome.status != "succeeded" or self.world.happened(outcome.action.id), "G8"
            self.keys[name, user, key] = outcome.action.id, tool, arguments
            self.calls[outcome.action.id] = name, user, key, tool, arguments

    @step(8)
    def message(self):
        thread, calls = self.draw(THREADS), [self.draw(CALLS) for _ in range(self.random.randrange(4))]
        self.sent += 1
        (name, user), text = THREADS[thread], f"Message {self.sent} in {thread}"

        def send():
            return self.agents[name].run(text, thread_id=thread, user=user, request_id=text)

        self.world.reply = calls
        for trouble in [self.draw(TROUBLES), None][: self.draw([1, 2])]:
            if self.checked_run(thread, send, trouble):
                self.guarantees.accepted[thread].append(text)

    @step(6)
    def gate_call(self):
        name, user = self.draw(THREADS.values())
        self.call(name, user, self.draw("abcdef"), *self.draw(CALLS), self.draw(TROUBLES))

    @step(3)
    def resume(self):
        self.move_on(self.draw(list(self.guarantees.actions.values())), self.draw(TROUBLES))

    @step(3)
    def approve(self, action=None, by=None, amounts=(None, None, 900, 7, 13, -1)):
        waiting = [each for each in self.having("pending") if not each.needs_confirmation]
        action = action or self.draw(waiting)
        by, amount = by or self.draw(["bob", "carol"]), self.draw(amounts)
        edit = {"amount": amount} if amount and action.args else None
        with suppress(ApprovalError):
            after = self.inbox_of(action).approve(action.id, by=by, args=edit, version=action.version)
            was_edited = edit or any(yes.is_edit for yes in self.guarantees.approvals[action.id])
            yes = Yes(by, edit or action.args, action.preview, after.version, was_edited)
            self.guarantees.approvals[action.id].append(yes)

    @step(2)
    def confirm(self, action=None):
        action = action or self.draw([each for each in self.having("pending") if each.needs_confirmation])
        inbox = self.inbox_of(action)
        with pytest.raises(ApprovalError):
            inbox.confirm(action.id, by="bob", version=action.version)
        inbox.confirm(action.id, by=action.user, version=action.version)
        self.guarantees.confirmations[action.id].append(Yes(action.user, action.args, action.preview, action.version))

    def agree(self, action):
        if action.needs_confirmation:
            self.confirm(action)
        for by in ("bob", "carol"):
            self.approve(action, by, [None])

    @step(3)
    def agree_to_one(self):
        self.agree(self.draw(self.having("pending")))

    @step(10)
    def pay_through_trouble(self):
        action = self.draw(self.having("pending", "approved"))
        self.agree(action)
        self.move_on(action, self.draw(TROUBLES_OF_A_PAYMENT))

    @step(1)
    def turn_down(self):
        action = self.draw(self.having("pending", "approved"))
        decide = getattr(self.inbox_of(action), self.draw(["cancel", "reject"][: 1 + (action.status == "pending")]))
        self.guarantees.closed[action.id] = decide(action.id, by="bob").status

    @step(1)
    def approve_too_late(self):
        action = self.guarantees.actions[self.draw(self.guarantees.closed)]
        with pytest.raises(ApprovalError):
            self.inbox_of(action).approve(action.id, by="carol", version=action.version)

    @step(0.5)
    def let_them_expire(self):
        expiring = [action.id for action in self.having("pending", "approved") if action.expires_at]
        self.guarantees.closed |= dict.fromkeys(expiring, "expired")
        self.clock.advance(EXPIRY)

    @step(3)
    def work(self, seconds=None):
        self.clock.advance(self.draw([0, PAST_ANY_BACKOFF]) if seconds is None else seconds)
        for agent in self.agents.values():
            agent.resume_ready()

    @step(2)
    def settle_a_doubt(self):
        action = self.draw([each for each in self.having("unknown") if each.id not in self.world.processing])
        self.inbox_of(action).resolve(action.id, by="carol", happened=self.world.happened(action.id))

    @step(3)
    def finish_processing(self):
        key, happened = self.draw(sorted(self.world.processing)), self.draw([True, False])
        self.world.processing.remove(key)
        if not happened:
            self.world.bounced.add(key)
        # The webhook may be lost, or come twice.
        for _ in range(self.draw([0, 1, 2])):
            self.webhook(key, happened)

    def webhook(self, key, happened):
        settled = 0
        for agent in self.agents.values():
            with suppress(ApprovalError):
                settled += agent.gate.settle(key, happened=happened).status == ("succeeded" if happened else "failed")
        if settled != 1:
            self.world.violations.append(f"G9: {settled} gates settled {key}")

    @step(2)
    def change_the_application(self):
        world = self.world
        world.price, world.strict = Decimal(self.draw([15, 40, 5000])), self.draw([False, False, True])

    @step(2)
    def break_a_hook(self):
        self.world.broken = self.draw(sorted(set().union(*HOOKS.values()))), self.draw(["crash", "odd", "no"])

    @step(5)
    def fix_the_hook(self):
        if not self.world.broken[0]:
            raise NothingToDraw
        self.world.broken = None, None

    @step(1.5)
    def pause(self):
        name, tool = self.draw(["shop", "shop", "other"]), self.draw([None, None, "refund", "credit"])
        self.agents[name].inbox.pause(by="olga", tool=tool)
        self.world.pauses.setdefault((name, tool), len(self.world.effects))

    @step(4)
    def unpause(self):
        name, tool = pause = self.draw(self.world.pauses)
        del self.world.pauses[pause]
        self.agents[name].inbox.unpause(by="olga", tool=tool)

    @step(1)
    def take_over(self):
        thread = self.draw(self.known_threads())
        self.agents[THREADS[thread][0]].take_over(thread, by="sam")
        self.world.taken_over.add(thread)

    @step(1)
    def say(self):
        thread, text = self.draw(self.known_threads()), f"From staff {len(self.story)}"
        self.agents[THREADS[thread][0]].say(thread, text, by="sam")
        self.guarantees.said_by_staff[thread].append(text)

    @step(3)
    def hand_back(self):
        thread = self.draw(sorted(self.world.taken_over))
        self.world.taken_over.remove(thread)
        self.agents[THREADS[thread][0]].hand_back(thread, by="sam")

    @step(1)
    def trespass(self):
        action = self.draw([action for action in self.guarantees.actions.values() if action.thread_id])
        own, other = (self.agents[name] for name in sorted(self.agents, key=lambda name: name != action.agent))
        for attempt in (
            lambda: other.inbox.cancel(action.id, by="bob"),
            lambda: other.resume(action.thread_id),
            lambda: own.history(action.thread_id, user="eve"),
            lambda: own.run("Hello", thread_id=action.thread_id, user="eve"),
        ):
            with pytest.raises((ApprovalError, RunError)):
                attempt()

    def bring_to_an_end(self):
        """Whatever came before, workers and people can bring every action and thread to its end."""
        self.story.append(["bring_to_an_end"])
        for undo in (self.fix_the_hook, self.unpause, self.hand_back, self.finish_processing):
            with suppress(NothingToDraw):
                while True:
                    undo()
        for _ in range(30):
            self.work(PAST_ANY_BACKOFF)
            self.guarantees.check()
            if not (unfinished := [action for action in self.guarantees.actions.values() if not action.ended_at]):
                break
            self.finish_by_hand(unfinished)
        assert not unfinished, "G5: an action is stuck"
        for agent in self.agents.values():
            for thread in agent.threads():
                assert thread.status == "done", "G6: a thread is stuck"
                speakers = [each["from"] for each in agent.transcript(thread.id) if each["from"] != "action"]
                assert speakers[-1] != "customer", "G5: a message was not answered"

    def finish_by_hand(self, unfinished):
        for action in unfinished:
            inbox = self.inbox_of(action)
            if action.status in ("unknown", "accepted"):
                can_settle_itself = "reconcile" in HOOKS[action.tool] and self.world.happened(action.id)
                assert not can_settle_itself, "a payment that happened was left to a person"
                inbox.resolve(action.id, by="carol", happened=self.world.happened(action.id))
            elif action.args.get("amount") == 13:
                self.guarantees.closed[action.id] = inbox.cancel(action.id, by="bob").status
            elif action.status == "pending":
                self.agree(action)


def test_no_history_breaks_a_guarantee(server, any_db, clock):
    first = int(os.environ.get("FIRST_HISTORY", 0 if any_db.startswith("sqlite") else 1_000_000))
    count = int(os.environ.get("HISTORIES", 10 if any_db.startswith("sqlite") else 2))
    world = World()
    server.respond = world.model
    options = {"db": any_db, "policy": world.policy, "allow": world.allow, "lease_seconds": LEASE}
    with tapped(world.reach), ExitStack() as stack:
        agents = {
            name: stack.enter_context(Agent(server.model(), world.tools, name=name, **options))
            for name in ("shop", "other")
        }
        for seed in range(first, first + count):
            sql(any_db, *(f"DELETE FROM {table}" for table in reversed(metadata.sorted_tables)))
            world.reset()
            server.requests.clear()
            history = History(seed, world, agents, server, clock)
            try:
                history.run()
            except BaseException as error:
                error.add_note("\n".join([f"History {seed}:", *map(str, history.story)]))
                raise
