"""The plain values within arguments, and how two sets of arguments differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from difflib import SequenceMatcher
from typing import Any, Literal

import msgspec

MAX_PATH = 120
# Lining up the items of two lists takes time that grows with the product of their lengths.
MAX_ALIGNED = 100


class Change(msgspec.Struct, frozen=True):
    """One difference. The path of a removed item is where it stood, and any other is where the value stands now."""

    path: str
    kind: Literal["changed", "added", "removed"]
    before: Any = None
    after: Any = None


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value within `value`, with its path, such as `items[0].sku`."""
    if isinstance(value, dict | list) and value:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, _below(path, step))
    else:
        yield path, value


def columns(values: list[Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """The plain values within `values`, by their path less its indexes, such as `items[].sku`."""
    plain, items, members = [], [], defaultdict(list)
    for value in values:
        if type(value) is dict and value:
            for key, member in value.items():
                members[key].append(member)
        elif type(value) is list and value:
            items += value
        else:
            plain.append(value)
    if plain:
        yield path, plain
    if items:
        yield from columns(items, f"{path}[]")
    for key, column in members.items():
        yield from columns(column, _below(path, key))


def path_text(steps: Iterable[str | int]) -> str:
    """The path that `leaves` gives the value at these keys and indexes."""
    path = ""
    for step in steps:
        path = _below(path, step)
    return path


def enclosing(path: str) -> list[str]:
    """`path`, and the path of each list or object that holds it."""
    return [path, *(path[:end] for end, character in enumerate(path) if character in ".[")]


def changes(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    """What turns `before` into `after`. The items of a list are followed as they move."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            if key not in after:
                yield Change(_below(path, key), "removed", before=before[key])
            elif key not in before:
                yield Change(_below(path, key), "added", after=after[key])
            else:
                yield from changes(before[key], after[key], _below(path, key))
    elif isinstance(before, list) and isinstance(after, list):
        yield from _item_changes(before, after, path)
    elif _comparable(before) != _comparable(after):
        yield Change(path, "changed", before, after)


def _below(path: str, step: str | int) -> str:
    path = f"{path}[{step}]" if isinstance(step, int) else f"{path}.{step}" if path else step
    # Every value under a key repeats it, so one huge key would cost its length many thousand times.
    return path if len(path) <= MAX_PATH else f"{path[: MAX_PATH // 2]}…{path[1 - MAX_PATH // 2 :]}"


def _item_changes(before: list[Any], after: list[Any], path: str) -> Iterator[Change]:
    matcher = SequenceMatcher(None, [*map(_comparable, before)], [*map(_comparable, after)])
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            continue
        old, new = range(old_start, old_end), range(new_start, new_end)
        origins = _origins(before, old, after, new)
        kept = set(origins.values())
        yield from (Change(_below(path, index), "removed", before=before[index]) for index in old if index not in kept)
        for index in new:
            if index in origins:
                yield from changes(before[origins[index]], after[index], _below(path, index))
            else:
                yield Change(_below(path, index), "added", after=after[index])


def _origins(before: list[Any], old: range, after: list[Any], new: range) -> dict[int, int]:
    """For each new item that is an old one with changes, the index of the old one."""
    if len(old) == len(new) and (len(old) > MAX_ALIGNED or not isinstance(before[old[0]], dict)):
        return dict(zip(new, old, strict=True))
    if len(old) * len(new) > MAX_ALIGNED**2:
        return {}
    free = {index: _traits(before[index]) for index in old}
    origins = {}
    for index in new:
        traits = _traits(after[index])
        shared = {candidate: len(traits & theirs) for candidate, theirs in free.items()}
        best = max(shared, key=shared.__getitem__, default=None)
        if best is not None and (shared[best] or (len(traits) == 1 and len(old) == len(new))):
            origins[index] = best
            del free[best]
    return origins


def _traits(item: Any) -> set[tuple[str, object]]:
    return {(path, _comparable(value)) for path, value in leaves(item)}


def _comparable(value: Any) -> object:
    """Hashable, and equal for equal JSON: 59.9 equals 59.90, but true doesn't equal 1."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return (Decimal if type(value) is int else type(value), value)
