"""A refund through Stripe's SDK. The agent's `user` is the customer's id at Stripe."""

import os
from decimal import Decimal
from typing import Annotated, Any

import stripe
from pydantic import Field

from signoff.graph import Agent
from signoff.tools import Registry, ToolContext, ToolError

stripe.enable_telemetry = False
client = stripe.StripeClient(
    os.environ["STRIPE_API_KEY"],
    base_addresses={"api": os.environ.get("STRIPE_API_BASE", stripe.DEFAULT_API_BASE)},
    http_client=stripe.RequestsClient(timeout=8),
    # Signoff retries instead. The SDK would report only its last attempt, though an earlier one may have paid.
    max_network_retries=0,
)
tools = Registry()

PaymentId = Annotated[str, Field(pattern=r"^pi_\w+$", description="The payment's id, which starts with pi_")]
Dollars = Annotated[Decimal, Field(gt=0, multiple_of=0.01, description="US dollars, such as 19.99")]


def own_payment(args: dict[str, Any], context: ToolContext) -> None:
    try:
        payment = client.v1.payment_intents.retrieve(args["payment_id"])
    except stripe.InvalidRequestError:
        payment = None
    if payment is None or context.user is None or payment.customer != context.user:
        raise ToolError("This customer has no such payment.")
    # Stripe counts in a currency's smallest unit, which is not always a hundredth.
    if payment.currency != "usd":
        raise ToolError("Only payments in US dollars can be refunded here.")
    if args["amount"] * 100 > payment.amount_received:
        raise ToolError(f"Only {Decimal(payment.amount_received) / 100:.2f} was paid.")


@tools.register(effect="money", idempotent=True, label="Refund", check=own_payment)
def refund_payment(payment_id: PaymentId, amount: Dollars, idempotency_key: str) -> dict[str, Any]:
    """Pay back all or part of a payment. Use when the customer asks for a refund."""
    try:
        refund = client.v1.refunds.create(
            {"payment_intent": payment_id, "amount": int(amount * 100), "metadata": {"action": idempotency_key}},
            {"idempotency_key": idempotency_key},
        )
    except (stripe.InvalidRequestError, stripe.CardError) as error:
        raise ToolError(f"Stripe refused the refund: {error.user_message}") from error
    except (stripe.AuthenticationError, stripe.PermissionError, stripe.RateLimitError) as error:
        # Stripe's own words here are about our account and key, so the customer must not get them.
        raise ToolError("Refunds are not available just now. Nothing was paid.") from error
    except stripe.APIConnectionError as error:
        # Signoff knows this kind as a passing fault, and tries again with the same key.
        raise ConnectionError("Stripe did not answer.") from error
    # Any other error, such as a 500 or a clash of keys, may have paid. It leaves the action `unknown`, for a person.
    if refund.status in ("failed", "canceled"):
        raise ToolError("The refund did not go through. Nothing was paid.")
    return {"refund": refund.id, "amount": amount, "status": refund.status}


agent = Agent(os.environ.get("OPENAI_MODEL", "gpt-4o"), tools, name="stripe")
