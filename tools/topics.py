"""Decide what a conversation is about now: follow-ups keep their tools, and a change of topic drops them."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from .catalogue import Catalogue, Reading
from .ranking import Scores, vocabulary
from .turns import Turn
from .words import words

DECAY = 0.7
PROMPT_WEIGHT = 0.5
LEADING = 0.75
FLOOR = 0.2
"""A tool that scores under this share of the best is not worth its bytes."""

_ASSENT = re.compile(
    r"\W*(?:(?:yes|yeah|yep|ok|okay|sure|right|correct|confirm(?:ed)?|proceed|go ahead|do it|please do|sounds good)\b"
    r"|好的|好吧|好啊|是的|对的|没错|确认|确定|同意|继续|嗯|(?:好|是|对|行|可以)\b)",
    re.IGNORECASE,
)


def wanted(catalogue: Catalogue, turns: Sequence[Turn]) -> Iterator[str]:
    """The tools for the last turn, most wanted first. What the model has done within that turn plays no part."""
    *earlier, turn = turns
    topic, start = _topic(catalogue, turns)
    message = catalogue.read(turn.text)
    yield from message.stated
    yield from _worthwhile(catalogue, topic, LEADING)
    for past in reversed(earlier):
        yield from reversed(past.called)
    for past in reversed(earlier[start:]):
        yield from (name for step in past.steps[::-1] for name in step[:2])
    yield from _worthwhile(catalogue, topic, FLOOR)


def asks_something_new(text: str) -> bool:
    """False for "yes, do it" or a bare number, which mean nothing without the turns before."""
    return any(word.isalpha() for word in words(_ASSENT.sub("", text, count=1)))


def _worthwhile(catalogue: Catalogue, scores: Scores, floor: float) -> Iterator[str]:
    least = floor * min(scores.max(), 1)
    return (spec.name for spec, _ in takewhile(lambda scored: scored[1] >= least, catalogue.best_first(scores)))


def _topic(catalogue: Catalogue, turns: Sequence[Turn]) -> tuple[Scores, int]:
    """Each tool's score over the turns since the topic last changed, and the turn at which it did."""
    topic, start = catalogue.read("").scores, 0
    for number, turn in enumerate(turns):
        message = catalogue.read(turn.text)
        if _changes_topic(catalogue, turn, message, topic):
            topic, start = message.scores, number
            continue
        if message.known:
            topic = DECAY * topic + message.scores
        elif not topic.any() or (number == len(turns) - 1 and asks_something_new(turn.text)):
            topic = topic + message.scores
        topic = topic + PROMPT_WEIGHT * catalogue.skim(turn.prompt)
    return topic, start


def _changes_topic(catalogue: Catalogue, turn: Turn, message: Reading, topic: Scores) -> bool:
    if not message.known or not topic.any() or _ASSENT.match(turn.text) or message.scores[topic.argmax()] >= FLOOR:
        return False
    best = catalogue.specs[message.scores.argmax()]
    shared = message.words.intersection(vocabulary(best))
    if not message.stated and len(shared) < 2 and shared.isdisjoint(words(f"{best.name} {best.label}")):
        return False
    # "Why?" / "The weather ruined it" is an answer, not a request for a forecast.
    is_answer = _is_question(turn.prompt) and not _is_question(turn.text) and 2 * len(shared) < len(message.words)
    return not is_answer


def _is_question(text: str) -> bool:
    return "?" in text or "？" in text
