"""The application, the payment service and the model of the random histories. They note all that reaches them."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, NamedTuple

from openai_server import call
from pydantic import Field

from signoff.approvals import Budget, Rule
from signoff.tools import Accepted, Preview, Registry, ToolContext, ToolError

EXPIRY, LARGE = 36_000, 100
BUDGETS = [Budget(30, "USD"), Budget(50, "USD", per="all")]
# Each thread's agent and user.
THREADS = {"t1": ("shop", "alice"), "t2": ("shop", "alice"), "t3": ("shop", "mallory"), "t4": ("other", "alice")}
HOOKS = {
    "refund": {"allow", "check", "preview", "policy"},
    "safe_refund": {"allow", "check", "policy"},
    "credit": {"allow", "preview", "policy", "reconcile"},
    "cancel_order": {"allow", "check", "preview", "policy", "reconcile"},
    "email": {"allow", "check"},
    "close_account": {"allow"},
}


class Crash(Exception):
    """From here on the process reaches the database no more, which is all that others see of a death."""


class Effect(NamedTuple):
    key: str
    user: str
    args: dict
    preview: Preview | None


class World:
    """`trouble` is what is due in this run: its kind, its place, and how many such places pass first."""

    def __init__(self):
        self.reset()
        self.tools = Registry()

        def pay(amount: Annotated[Decimal, Field(gt=0)], context: ToolContext):
            """Pay money back."""
            return self._perform(context, {"amount": amount})

        def plain(context: ToolContext):
            """Do it."""
            return self._perform(context, {})

        hooks = {"check": self._check, "preview": self._preview, "reconcile": self._reconcile}
        for name, function, options in [
            ("refund", pay, {"effect": "money"}),
            ("safe_refund", pay, {"effect": "money", "idempotent": True}),
            ("credit", pay, {"effect": "money"}),
            ("cancel_order", plain, {"effect": "money"}),
            ("email", plain, {"effect": "write"}),
            ("close_account", plain, {}),
        ]:
            own_hooks = {hook: hooks[hook] for hook in hooks.keys() & HOOKS[name]}
            self.tools.register(function, name=name, timeout=120, **options, **own_hooks)
        self.tools.register(lambda: "found", name="look_up", description="Look.", effect="read")
        self.policy = {name: self._rule for name in HOOKS if "policy" in HOOKS[name]}

    def reset(self):
        self.effects, self.reply, self.violations = [], [], []
        self.trouble, self.meanwhile, self.dead = None, {}, False
        # The service has yet to finish the first of these, and has turned the second down after accepting them.
        self.processing, self.bounced = set(), set()
        # A hook, and how it fails: "crash", "odd" or "no".
        self.broken = None, None
        self.price, self.strict = Decimal(40), False
        # For each pause that is on, by its agent and tool: how many effects came before it.
        self.pauses, self.taken_over = {}, set()

    def happened(self, key):
        return key not in self.bounced and any(effect.key == key for effect in self.effects)

    def approvals_for(self, tool, args):
        """How many people the policy asks for today."""
        if tool in ("refund", "safe_refund"):
            return 1 + (self.strict or args["amount"] > LARGE)
        return int(tool == "close_account" or (tool == "cancel_order" and self.price > 40))

    def allow(self, spec, context):
        if self.broken == ("allow", "no"):
            return False
        return self._answer("allow", (spec.name, context.user) != ("close_account", "mallory"))

    def model(self, request):
        threads = set(re.findall(r"Message \d+ in (t\d)", str(request["messages"])))
        if len(threads) > 1 or threads & self.taken_over:
            self.violations.append(f"G9 or a takeover: the model was sent {threads}")
        calls, self.reply = self.reply, []
        self.reach("model")
        return [call(name, arguments, id="same") for name, arguments in calls] or "Noted."

    def reach(self, point):
        if self.trouble and self.trouble[1] == point:
            kind, _, later = self.trouble
            self.trouble = (kind, point, later - 1) if later else None
            if not later:
                self.meanwhile[kind]()
        if self.dead and point in ("statement", "before commit", "after commit"):
            raise Crash

    def _answer(self, hook, answer):
        if self.broken[0] != hook:
            return answer
        if self.broken[1] == "odd":
            return 7
        raise ToolError("No.") if self.broken[1] == "no" else RuntimeError("The hook is broken.")

    def _check(self, args, context):
        self.reach("check")
        return self._answer("check", None)

    def _preview(self, args, context):
        return self._answer("preview", Preview(args.get("amount", self.price), "USD"))

    def _rule(self, call):
        if call.args.get("amount") == 13:
            raise RuntimeError("The policy is broken.")
        rule = Rule(
            approvals=self.approvals_for(call.tool, call.args),
            expires_in=timedelta(seconds=EXPIRY),
            budgets=BUDGETS if call.tool in ("credit", "cancel_order") else (),
            confirm=call.tool == "cancel_order",
        )
        return self._answer("policy", rule)

    def _reconcile(self, args, context):
        if self.broken[0] == "reconcile":
            raise RuntimeError("The service can't be reached.")
        if context.idempotency_key in self.processing:
            return None
        if not self.happened(context.idempotency_key):
            raise ToolError("No such payment.")
        return {"paid": True}

    def _perform(self, context, args):
        key = context.idempotency_key
        ending = self.trouble[0] if self.trouble and self.trouble[1] == "ending" else None
        if ending == "refusal":
            raise ToolError("Declined.")
        if ending == "error":
            return {"error": "Declined."}
        self.effects.append(Effect(key, context.user, args, context.preview))
        if ending == "accepted" or key in self.processing:
            self.processing.add(key)
            return Accepted("processing")
        self.reach("tool")
        if ending == "exception":
            raise RuntimeError("The connection broke.")
        return "Error: the gateway timed out." if ending == "error after paying" else "done"
