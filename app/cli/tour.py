"""The steps of the demo."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import click

from ...approvals import ApprovalError, Approver, Status
from ...approvals.briefing.briefing import brief
from ...approvals.tokens import Approvers
from ...graph import Run, Worker
from ..demo import Shop, StandIn, agent, configured_model
from ..demo.support import STAND_IN
from .application import DEMO_APP
from .terminal.briefing import say_briefing
from .terminal.narration import narrate, say_decided
from .terminal.printing import say, say_table
from .terminal.prompts import ask_or_leave, decide_in_place

CUSTOMER, THREAD = "alice", "demo"
APPROVER = Approver("bob", roles=["finance"])
SAMPLE = "Please refund 59.90 on order 2024010112345. One earpad arrived torn."
COUPONS = ["My parcel was late. Could I have a $15 coupon?", "And another coupon, for $10?"]
CANCELLATION = "台灯不想要了，请取消订单 2024052013579"
# A real model may go on asking for more, and an unattended demo must end.
MOST_PAUSES = 4
WAITING = [
    ("alice", SAMPLE),
    ("chen", "键盘有两个键失灵，订单 2024031867890 请退一半"),
    ("dana", "The espresso machine leaks. I want my money back for order 2024040524680."),
    ("alice", "The kettle is late. Could I have a $25 coupon?"),
    ("chen", CANCELLATION),
    ("dana", "Please delete my account."),
]


class Tour:
    """If `guided`, nobody is at the keyboard, and the tour plays both the customer and the approver."""

    def __init__(self, folder: Path, *, guided: bool) -> None:
        self._folder, self._guided = folder, guided
        self._db = f"sqlite:///{folder / 'signoff.db'}"
        self._shop = Shop(folder / "shop.db")
        self._agent = agent(self._shop, db=self._db)

    def __enter__(self) -> Self:
        say("The Signoff demo shop", bold=True)
        if (model := configured_model()) == STAND_IN:
            say("The model is a rule-based stand-in, not a language model. All else is real.")
            say("To use a real one, set OPENAI_API_KEY, OPENAI_MODEL and, for another provider, OPENAI_BASE_URL.")
        else:
            say(f"The model is {model}. To do without it, add --model {STAND_IN}.")
        return self

    def __exit__(self, *exception: object) -> None:
        self._agent.close()

    def walk(self, message: str | None) -> None:
        _step(f"The customer, {CUSTOMER}, has these orders")
        self._say_orders(CUSTOMER)
        with suppress(EOFError):
            self._converse(message)
            for _ in range(MOST_PAUSES):
                if not self._decide():
                    break
                self._resume_elsewhere()
            self._try_again()
            self._show_money()
        self._say_books(CUSTOMER)
        say()
        say("Next: `signoff demo --web` opens the web inbox, and `signoff --help` lists the commands.", dim=True)

    def serve(self, port: int, message: str | None) -> None:
        from ..demo.chat import with_chat
        from ..web.server import serve_app

        with agent(self._shop, model=STAND_IN, db=self._db) as scripted:
            for user, words in WAITING:
                scripted.run(words, user=user)
        if message:
            narrate(self._agent, message, user=CUSTOMER)
        token = Approvers(self._agent.inbox.database).add(APPROVER.name, APPROVER.roles)

        def ready(url: str) -> None:
            _step(f"{self._agent.inbox.count()} actions wait at {url}")
            say(f"Sign in as {APPROVER.name} with the token {token}")
            say(f"Chat as the customer {CUSTOMER} at {url}/chat/")
            say("Each reply to a customer appears here. Ctrl-C stops, and shows the shop's books.", dim=True)

        def replied(run: Run) -> None:
            if run.reply:
                say(f"To {run.actions[0].user if run.actions else CUSTOMER}: {run.reply}")

        # At a reader's pace, so that a reply can be seen to stream.
        model = StandIn(pause=0.04) if configured_model() == STAND_IN else None
        with (
            agent(self._shop, model=model, db=self._db) as live,
            Worker(live, on_run=replied),
            suppress(KeyboardInterrupt),
        ):
            serve_app(with_chat(live, CUSTOMER), "127.0.0.1", port, ready)
        self._say_books(None)

    def _converse(self, message: str | None) -> None:
        _step("She writes, in English or Chinese")
        if not (message or self._guided):
            say(f"Type a request, or quit. Enter sends: {SAMPLE}", dim=True)
        while True:
            if not (message or self._guided):
                message = ask_or_leave("You: ")
                if not message:
                    say(f"You: {SAMPLE}")
            else:
                say(f"You: {message or SAMPLE}")
            run = narrate(self._agent, message or SAMPLE, routing=True, thread_id=THREAD, user=CUSTOMER)
            if run.pending or self._guided:
                return
            message = None

    def _decide(self) -> bool:
        inbox, decided = self._agent.inbox, False
        for action in inbox.pending():
            _step("The thread is paused on disk, until a person decides")
            if not self._guided:
                decided |= decide_in_place(inbox, action.id, APPROVER)
            elif action.status == Status.PENDING:
                say_briefing(brief(inbox, action.id))
                say()
                say(f"There is no terminal to ask, so the demo approves as {APPROVER.name}.")
                say_decided(inbox.approve(action.id, by=APPROVER, version=action.version))
                decided = True
        return decided

    def _resume_elsewhere(self) -> None:
        words = ["resume", THREAD, "--app", DEMO_APP]
        with subprocess.Popen(
            [sys.executable, "-m", "signoff.app", *words],
            cwd=self._folder,
            env=os.environ | {"SIGNOFF_DB": self._db, "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as process:
            _step(f"A new process ({process.pid}, not {os.getpid()}) resumes the thread")
            say(f"$ signoff {' '.join(words)}", dim=True)
            try:
                for line in process.stdout or ():
                    say(line.rstrip())
            except BaseException:
                process.terminate()
                raise
        if process.returncode:
            raise click.ClickException("The new process failed, for the reason above.")

    def _try_again(self) -> None:
        done = [action for action in self._agent.inbox.history(status="succeeded") if action.gated]
        if done:
            _step("Someone else approves it too, and the thread is resumed again")
            try:
                self._agent.inbox.approve(done[0].id, by=Approver("carol", APPROVER.roles))
            except ApprovalError as error:
                say(f"Refused: {error}")
            narrate(self._agent, thread_id=THREAD)

    def _show_money(self) -> None:
        """Always with the stand-in, so that these steps show what they are meant to."""
        with agent(self._shop, model=STAND_IN, db=self._db) as scripted:
            _step("Coupons pass with no person, within a budget of 20 USD a day for each customer")
            for words in COUPONS:
                say(f"dana: {words}")
                narrate(scripted, words, user="dana")
            _step("The amount is not an argument here. The tool's preview finds it, and the approval covers it")
            say(f"chen: {CANCELLATION}")
            narrate(scripted, CANCELLATION, user="chen")

    def _say_orders(self, customer: str | None) -> None:
        columns = ("order_id", "item", "status", "paid", "refunded")
        rows = [[order[column] for column in columns] for order in self._shop.books.orders(customer)]
        say_table(rows, "Order", "Item", "Status", "Paid", "Refunded", whole=("Order",))

    def _say_books(self, customer: str | None) -> None:
        books = self._shop.books
        _step("The shop's own books")
        self._say_orders(customer)
        say(f"Refunds paid: {len(books.refunds())}", bold=True)
        for refund in books.refunds():
            say(f"  {refund['amount']} on order {refund['order_id']}, under the key {refund['key']}")
        for coupon in books.coupons():
            say(f"Coupon for {coupon['customer']}: {coupon['amount']}")
        for message in books.messages():
            say(f"Message to {message['customer']}: {message['text']}")
        for name in books.deleted_accounts():
            say(f"Account deleted: {name}")


def _step(title: str) -> None:
    say()
    say(f"== {title}", bold=True)
