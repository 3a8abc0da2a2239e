"""The model, as a process of its own on loopback. It makes the call that a message names, and else says it is done."""

import json
import sys
from itertools import count

import openai_server

DONE = "That is done."

_numbers = count()


def request(tool, args):
    """The message that has the model make this call."""
    return f"Call {tool} {json.dumps(args, ensure_ascii=False)}"


def respond(body):
    server.requests.clear()
    last = body["messages"][-1]
    text = last["content"] if isinstance(last["content"], str) else last["content"][0]["text"]
    if last["role"] == "user" and text.startswith("Call "):
        return openai_server.call(*text.split(" ", 2)[1:], id=f"{next(_numbers):09}")
    return DONE


if __name__ == "__main__":
    # The frameworks' own requests break some providers' rules.
    openai_server.malformed = lambda body: None
    with openai_server.OpenAIServer() as server:
        server.respond = respond
        print(server.url, flush=True)
        sys.stdin.read()
