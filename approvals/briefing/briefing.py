"""All that an approver is shown about one action, the same in a terminal, on a page and over HTTP."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import msgspec

from ...storage import Transaction
from ...storage.values import exact_json, json_text
from ..action import Action, Status
from ..inbox import Inbox
from ..ledger import queries, store
from ..ledger.entry import Entry
from ..phrases import Phrase
from . import sources, timeline
from .conversation import Conversation, read_conversation
from .sources import Source
from .timeline import Step
from .turns import Lookup, Message, Turn
from .values import Change, changes, enclosing, leaves, path_text

SHOWN_TURNS, SHOWN_OF_A_KIND, SHOWN_ACTIONS, SEARCHED_ACTIONS = 40, 10, 10, 200

Repeat = Literal["same call", "same id"]
_CAME_TO_NOTHING = (Status.FAILED, Status.EXPIRED, Status.CANCELLED)


class Other(msgspec.Struct, frozen=True):
    """Another action of the same user, less its result. A repeat calls the same tool alike, or on the same ids."""

    action: Action
    repeat: Repeat | None


@dataclass(frozen=True)
class Briefing:
    """The text in it is as outsiders wrote it: pass it through `visible` before a person reads it."""

    action: Action
    at: datetime
    conversation: Conversation
    # Of the ids and amounts that the model chose. That a value has a source doesn't make it right.
    sources: list[Source]
    # Newest first. Without a named user, they are the thread's.
    others: list[Other]
    timeline: list[Step]
    # True from an edit until a process that has the application takes the preview again.
    preview_is_old: bool

    @cached_property
    def before(self) -> list[Turn]:
        """The turns to show before the call: the latest, the customer's last words, and each that a value came from."""
        turns = self.conversation.before
        cited = sorted({source.seq for source in self.sources if source.seq is not None})[-SHOWN_TURNS:]
        shown = {*cited, *(turn.seq for turn in (*turns[-SHOWN_TURNS:], *_of_customer(turns)[-SHOWN_OF_A_KIND:]))}
        return [turn for turn in turns if turn.seq in shown]

    @property
    def after(self) -> list[Message]:
        """The messages to show since the call: the latest, and all of the customer's, who may have called it off."""
        messages = self.conversation.after
        latest = {message.seq for message in messages[-SHOWN_TURNS:]}
        return [message for message in messages if message.seq in latest or message.speaker == "customer"]

    @cached_property
    def gaps(self) -> dict[int, int]:
        """For a turn that is shown, how many just before it are not."""
        before, after, _ = self.conversation
        places = {turn.seq: place for place, turn in enumerate([*before, *after])}
        turns = [*self.before, *self.after]
        shown = [places[turn.seq] for turn in turns]
        skipped = [place - previous - 1 for previous, place in zip([-1, *shown], shown, strict=False)]
        return {turn.seq: count for turn, count in zip(turns, skipped, strict=True) if count}

    @property
    def whole_thread(self) -> bool:
        return self.conversation.whole

    @property
    def heard(self) -> int:
        """Rises with each message that the customer writes after the call. It is 0 until they do."""
        return max((message.seq + 1 for message in _of_customer(self.conversation.after)), default=0)

    @property
    def asked(self) -> list[str]:
        return [message.text for message in _of_customer(self.conversation.before)[-SHOWN_OF_A_KIND:]]

    @property
    def since(self) -> list[str]:
        return [message.text for message in _of_customer(self.after)[-SHOWN_OF_A_KIND:]]

    @property
    def lookups(self) -> list[Lookup]:
        return [turn for turn in self.conversation.before if isinstance(turn, Lookup)][-SHOWN_OF_A_KIND:]

    @cached_property
    def arguments(self) -> list[tuple[str, Any]]:
        """Each plain value among the arguments, with its path."""
        return list(leaves(self.action.args)) if self.action.args else []

    @cached_property
    def edits(self) -> list[Change]:
        return _edits(self.action)

    @cached_property
    def edited(self) -> set[str]:
        """The paths of the values that an approver set."""
        return _within(self.action, {change.path for change in self.edits if change.kind != "removed"})

    @cached_property
    def defaults(self) -> set[str]:
        """The paths of the values that the caller left out."""
        return _within(self.action, set(map(path_text, self.action.defaults)))

    @cached_property
    def preview_changes(self) -> list[Change]:
        first = self.action.proposed_preview
        return timeline.preview_changes(first, self.action.preview) if first else []

    @property
    def sources_by_path(self) -> dict[str, Source]:
        return {source.path: source for source in self.sources}

    @property
    def possibly_invented(self) -> list[str]:
        return [source.path for source in self.sources if source.kind == "nowhere"]

    @property
    def needs(self) -> str | None:
        """Who has yet to act, in a sentence."""
        action = self.action
        if action.status == Status.UNKNOWN:
            need = Phrase("Needs a person to find out whether it happened.")
        elif action.status != Status.PENDING:
            return None
        elif action.needs_confirmation:
            return Phrase("Needs the customer's confirmation first.")
        elif (count := action.rule.approvals - len(action.approvals)) > 1:
            need = Phrase("Needs the approval of {count} people.", count=count)
        elif action.approvals:
            need = Phrase("Needs the approval of 1 more person.")
        else:
            need = Phrase("Needs the approval of 1 person.")
        roles = " or ".join(action.roles_at(self.at))
        return Phrase("{need} It takes the role {roles}.", need=need, roles=roles) if roles else need

    @cached_property
    def warnings(self) -> list[str]:
        """What to know before deciding, in sentences."""
        found = [*own_warnings(self.action), *self._doubts(), *self._repeats()]
        if self.preview_is_old:
            found.append(Phrase("The preview is from before the edit. It is taken again before anything runs."))
        if self.heard and self.action.status == Status.PENDING:
            found.append(Phrase("The customer has written since. They may have changed their mind."))
        return found

    def as_dict(self) -> dict[str, Any]:
        """The action's own fields, and the rest beside them."""
        before, after, _ = self.conversation
        omitted = {
            "asked": len(_of_customer(before)) - len(self.asked),
            "since": len(_of_customer(after)) - len(self.since),
            "lookups": sum(isinstance(turn, Lookup) for turn in before) - len(self.lookups),
        }
        return {
            **self.action.as_dict(),
            "result": self.action.result,
            "needs": self.needs,
            "warnings": self.warnings,
            "sources": self.sources,
            "possibly_invented": self.possibly_invented,
            "edits": self.edits,
            "preview_changes": self.preview_changes,
            "timeline": self.timeline,
            "conversation": [_turn(turn, False) for turn in self.before] + [_turn(turn, True) for turn in self.after],
            "asked": self.asked,
            "since": self.since,
            "lookups": [{**msgspec.structs.asdict(lookup), "failed": lookup.failed} for lookup in self.lookups],
            "omitted": omitted,
            "others": [{**other.action.as_dict(), "repeat": other.repeat} for other in self.others],
            "whole_thread": self.whole_thread,
        }

    def _doubts(self) -> Iterator[Phrase]:
        if invented := self.possibly_invented:
            doubt = Phrase(
                "Possibly invented: {names}. Not in the customer's words or any tool's result.", names=_names(invented)
            )
            yield (
                doubt
                if self.whole_thread
                else Phrase("{doubt} Only the later part of this long thread was read.", doubt=doubt)
            )
        if hearsay := [source.path for source in self.sources if source.kind == "text"]:
            yield Phrase(
                "Found only in free text within a tool's result, which a stranger may have written: {names}.",
                names=_names(hearsay),
            )

    def _repeats(self) -> Iterator[Phrase]:
        same = [other.action for other in self.others if other.repeat == "same call"]
        if same:
            yield Phrase("Repeat: another call of this tool had the same arguments ({status}).", status=_statuses(same))
        alike = [other.action for other in self.others if other.repeat == "same id"]
        if alike := [action for action in alike if action.status not in _CAME_TO_NOTHING]:
            yield Phrase("Repeat: another call of this tool had the same id ({status}).", status=_statuses(alike))


def brief(inbox: Inbox, action_id: str) -> Briefing:
    """The briefing on an action that this inbox holds."""
    with inbox.database.read() as tx:
        entry = queries.visible(inbox.agents, store.read(tx, action_id))
        action, now = queries.as_of_now(tx, entry.public()), tx.moment
        talk, steps = read_conversation(tx, action), timeline.of_action(tx, action.id)
        others = _others(tx, inbox.agents, action)
    return Briefing(
        action,
        now,
        talk,
        _sources(entry, talk),
        others,
        steps,
        entry.before_edit is not None and entry.preview is not None and not action.ended_at,
    )


def without_old_previews(tx: Transaction, actions: list[Action]) -> list[Action]:
    """For rows, which have no room to say that an amount is from before an edit."""
    old = {each.id for each in actions if each.edited and each.preview and store.read(tx, each.id).before_edit}
    return [msgspec.structs.replace(each, preview=None) if each.id in old else each for each in actions]


def own_warnings(action: Action) -> list[str]:
    """The warnings that take nothing but the action itself."""
    found: list[str] = []
    if action.status == Status.UNKNOWN and action.may_be_running:
        found.append(
            Phrase(
                "The attempt may still be running, and could yet take effect. Make sure it has stopped, then settle it."
            )
        )
    elif action.status == Status.UNKNOWN:
        found.append(Phrase("The attempt has ended here, but it is not known whether it took effect."))
    if action.cause and (action.status == Status.PENDING or action.held):
        found.append(action.cause)
    if action.edited:
        found.append(Phrase("An approver edited the arguments that the model proposed."))
    if action.effect is None:
        found.append(Phrase("The tool does not declare its effect, so it could do anything."))
    return found


def _sources(entry: Entry, talk: Conversation) -> list[Source]:
    # With no conversation, every value would be from nowhere, and the warning would say nothing.
    if not talk.before:
        return []
    edited = {change.path for change in _edits(entry) if change.kind != "removed"}
    chosen = _chosen(entry, edited | set(map(path_text, entry.secrets)))
    return sources.trace(chosen, [*talk.before, *talk.after], user=entry.user, schema=exact_json(entry.schema))


def _chosen(action: Action, excluded: set[str]) -> Iterator[tuple[str, Any]]:
    """The values that are neither defaults nor within one of these paths."""
    excluded = excluded | set(map(path_text, action.defaults))
    return (
        (path, value) for path, value in leaves(action.args) if not excluded or excluded.isdisjoint(enclosing(path))
    )


def _within(action: Action, paths: set[str]) -> set[str]:
    return {path for path, _ in leaves(action.args) if not paths.isdisjoint(enclosing(path))} if paths else set()


def _edits(action: Action) -> list[Change]:
    return [] if action.proposed_args is None else list(changes(action.proposed_args, action.args))


def _others(tx: Transaction, scope: queries.Scope, action: Action) -> list[Other]:
    """The latest few, and the repeats among many more."""
    if action.user is None and action.thread_id is None:
        return []
    owner: queries.Filters = {"thread_id": action.thread_id} if action.user is None else {"user": action.user}
    found = queries.page(tx, scope, None, owner, newest_first=True, after=None, limit=SEARCHED_ACTIONS, results=False)
    found = without_old_previews(tx, found)
    subject = sources.subject(_chosen(action, set()), action.user)
    others = [Other(other, _repeat(action, subject, other)) for other in found if other.id != action.id]
    return others[:SHOWN_ACTIONS] + [other for other in others[SHOWN_ACTIONS:] if other.repeat][:SHOWN_ACTIONS]


def _repeat(action: Action, subject: set[tuple[str, Any]], other: Action) -> Repeat | None:
    if other.tool != action.tool:
        return None
    if action.args in (other.args, other.proposed_args):
        return "same call"
    if not subject:
        return None
    # Finding another's ids takes a look at each of its values. Most lack one of ours, which their text shows at once.
    text = json_text(other.args)
    if any(isinstance(id, str) and json_text(id) not in text for _, id in subject):
        return None
    return "same id" if subject == sources.subject(_chosen(other, set()), other.user) else None


def _of_customer(turns: list[Turn] | list[Message]) -> list[Message]:
    return [turn for turn in turns if isinstance(turn, Message) and turn.speaker == "customer"]


def _turn(turn: Turn, since: bool) -> dict[str, Any]:
    if isinstance(turn, Lookup):
        return {
            "seq": turn.seq,
            "from": "tool",
            "text": turn.result,
            "since": since,
            "tool": turn.tool,
            "args": turn.args,
        }
    return {"seq": turn.seq, "from": turn.speaker, "text": turn.text, "since": since, "pictures": len(turn.pictures)}


def _names(paths: list[str]) -> str:
    names = ", ".join(paths[:5])
    return Phrase("{names} and {count} more", names=names, count=len(paths) - 5) if paths[5:] else names


def _statuses(actions: list[Action]) -> str:
    return ", ".join(dict.fromkeys(action.status for action in actions))
