"""Stripe's real SDK on a stand-in, whose errors follow Stripe's page on advanced error handling."""

import pytest
from openai_server import call

PAYMENT = {"id": "pi_1", "object": "payment_intent", "customer": "cus_1", "currency": "usd", "amount_received": 5000}
REFUNDED = (200, {"id": "re_1", "object": "refund", "status": "succeeded"})
LOST = None


def error(status, type="invalid_request_error", message="No."):
    return status, {"error": {"type": type, "message": message}}


@pytest.fixture
def agent(load, service, monkeypatch):
    monkeypatch.setenv("STRIPE_API_KEY", "sk_test_1")
    monkeypatch.setenv("STRIPE_API_BASE", service.url)
    service.answers["/v1/payment_intents/pi_1"] = [(200, PAYMENT)]
    return load("stripe_refund").agent


@pytest.fixture
def ask(agent, server):
    def ask(amount="19.99", user="cus_1"):
        server.script(call("refund_payment", {"payment_id": "pi_1", "amount": amount}), "That is all.")
        return agent.run("Refund me", user=user)

    return ask


@pytest.fixture
def refund(agent, ask, service):
    """The action, once it was approved and Stripe gave these answers."""

    def refund(*answers):
        service.answers["/v1/refunds"] = list(answers)
        run = ask()
        assert "/v1/refunds" not in service.requests
        agent.inbox.approve(run.pending[0].id, by="bob")
        return agent.resume(run.thread_id).actions[0]

    return refund


def test_an_approved_refund_goes_out_in_cents_under_the_actions_id(refund, service):
    action = refund(REFUNDED)
    (request,) = service.requests["/v1/refunds"]
    assert (action.status, action.result["refund"]) == ("succeeded", "re_1")
    assert request.fields == {"payment_intent": "pi_1", "amount": "1999", "metadata[action]": action.id}
    assert request.headers["idempotency-key"] == action.id
    assert "telemetry" not in str(request.headers).lower()


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        ([error(400)], "failed"),
        ([error(402, "card_error")], "failed"),
        ([error(403)], "failed"),
        ([error(429)], "failed"),
        ([(200, {**REFUNDED[1], "status": "failed"})], "failed"),
        ([(200, {**REFUNDED[1], "status": "pending"})], "succeeded"),
        ([error(500, "api_error")], "unknown"),
        ([error(409)], "unknown"),
        ([error(400, "idempotency_error")], "unknown"),
        ([LOST, REFUNDED], "succeeded"),
        ([LOST, error(429)], "unknown"),
        ([LOST, LOST, LOST], "unknown"),
    ],
)
def test_only_a_refusal_of_every_attempt_counts_as_not_paid(refund, service, answers, status):
    action = refund(*answers)
    assert action.status == status
    keys = [request.headers["idempotency-key"] for request in service.requests["/v1/refunds"]]
    assert keys == [action.id] * len(answers)


def test_the_model_never_hears_about_the_key(refund, server):
    assert refund(error(401, message="Invalid API Key provided: sk_test_1")).status == "failed"
    assert "sk_test" not in str(server.requests)


@pytest.mark.parametrize(
    ("answer", "request_", "refusal"),
    [
        ((200, PAYMENT), {"user": "cus_2"}, "no such payment"),
        ((200, {**PAYMENT, "customer": None}), {"user": None}, "no such payment"),
        (error(404), {}, "no such payment"),
        ((200, {**PAYMENT, "currency": "jpy"}), {}, "US dollars"),
        ((200, PAYMENT), {"amount": "50.01"}, "Only 50.00 was paid"),
        ((200, PAYMENT), {"amount": "1.005"}, "0.01"),
    ],
)
def test_a_refund_that_cannot_be_right_reaches_no_person(agent, ask, server, service, answer, request_, refusal):
    service.answers["/v1/payment_intents/pi_1"] = [answer]
    assert ask(**request_).status == "done"
    assert refusal in server.requests[-1]["messages"][-1]["content"]
    assert agent.inbox.pending() == []
