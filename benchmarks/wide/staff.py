"""Each way for staff to find, read and decide. Whatever reads returns text, in which a feature looks for its mark."""

import json
from contextlib import ExitStack
from datetime import timedelta

from callers import command
from starlette.testclient import TestClient

from signoff.app.web import create_app
from signoff.approvals import AuditLog, forget, prune
from signoff.approvals.briefing.briefing import brief
from signoff.approvals.replay import replay
from signoff.approvals.tokens import Approvers

BY = "bob"


class Staff(ExitStack):
    def __init__(self, shop):
        super().__init__()
        self.shop, self.agent, self.inbox = shop, shop.agent, shop.inbox


class Python(Staff):
    def decide(self, verb, id, **fields):
        getattr(self.inbox, verb)(id, **{"by": BY, **fields})

    def switch(self, verb):
        getattr(self.inbox, verb)(by=BY)

    def find(self, q=None):
        return " ".join(action.id for action in self.inbox.history(q=q, limit=50))

    def show(self, id):
        return brief(self.inbox, id).action.id

    def join(self, thread, text):
        self.agent.take_over(thread, by=BY)
        self.agent.say(thread, text, by=BY)
        self.agent.hand_back(thread, by=BY)

    def transcript(self, thread):
        return self.agent.transcript(thread)[-1]["text"]

    def picture(self, thread):
        return self.agent.picture(thread, self.agent.transcript(thread)[0]["pictures"][0]["id"]).content

    def replay(self):
        return replay(self.shop.gate.setup).verdicts.total()

    def verify(self):
        return bool(AuditLog(self.shop.db).verify())

    def forget(self, user):
        forget(self.shop.db, user)

    def prune(self):
        prune(self.shop.db, timedelta())


class CommandLine(Staff):
    def decide(self, verb, id, args=None, by=BY, happened=False):
        options = [*["--args", json.dumps(args)] * bool(args), *["--happened"] * happened]
        command(self.shop, verb, id, "--by", by, *options)

    def switch(self, verb):
        command(self.shop, verb, "--by", BY)

    def find(self, q=None):
        return command(self.shop, "pending", *[q] * bool(q), "--status", "pending")

    def show(self, id):
        return command(self.shop, "show", id)

    def replay(self):
        return json.loads(command(self.shop, "policy", "replay", "--json", app=True))["actions"]

    def verify(self):
        return bool(command(self.shop, "audit", "verify"))

    def forget(self, user):
        command(self.shop, "forget", user, "--yes")

    def prune(self):
        command(self.shop, "prune", "--older-than", "0s")


class Web(Staff):
    """In this process, so its time includes the client's."""

    def __init__(self, shop):
        super().__init__(shop)
        approvers = Approvers(self.inbox.database)
        token = approvers.add(BY)
        self.callback(approvers.revoke, BY)
        self.csrf = "0" * 64
        cookies = {"signoff_session": approvers.sign_in(token), "signoff_form": self.csrf}
        client = TestClient(create_app(self.inbox), cookies=cookies, headers={"Authorization": f"Bearer {token}"})
        self.client = self.enter_context(client)

    def get(self, path, **params):
        return self.client.get(path, params={name: value for name, value in params.items() if value}).raise_for_status()


class API(Web):
    def decide(self, verb, id, **fields):
        self.client.post(f"/api/actions/{id}/{verb}", json=fields).raise_for_status()

    def switch(self, verb):
        self.client.post(f"/api/{verb}").raise_for_status()

    def find(self, q=None):
        return self.get("/api/actions", q=q, status="all", order="newest").text

    def show(self, id):
        return self.get(f"/api/actions/{id}").text


class Pages(Web):
    """A form's time includes the page that it leads to."""

    def post(self, path, **fields):
        self.client.post(path, data={"csrf": self.csrf, **fields}).raise_for_status()

    def decide(self, verb, id, args=None, happened=False):
        fields = {"json": json.dumps(args)} if args else {"happened": "yes"} if happened else {}
        self.post(
            f"/actions/{id}/{'edit' if args else verb}", version=self.inbox.get(id).version, heard=10**9, **fields
        )

    def switch(self, verb):
        self.post("/pauses", verb=verb)

    def find(self, q=None):
        return self.get("/history", q=q).text

    def show(self, id):
        return self.get(f"/actions/{id}").text

    def join(self, thread, text):
        self.post(f"/threads/{thread}", verb="take-over", text=text)
        self.post(f"/threads/{thread}", verb="hand-back")

    def transcript(self, thread):
        return self.get(f"/threads/{thread}").text

    def picture(self, thread):
        return self.get(f"/threads/{thread}/pictures/0/0").content


OPERATORS = {"Python": Python, "command line": CommandLine}
IN_THREADS = {"Python": Python, "pages": Pages}
DECIDERS = OPERATORS | {"HTTP API": API, "pages": Pages}
