"""One version of a registry, ready to be matched against messages."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from ..spec import ToolSpec
from .embedding_scores import EmbeddingScorer
from .intents import Intent
from .keyword_scores import KeywordScorer, Scores, vocabulary
from .turns import clipped
from .words import fragments, phrase_form, words

Allowed = Callable[[ToolSpec], bool]

EMBEDDING_WEIGHT = 1.5
# The most standard deviations that a keyword score can count for.
MAX_DEVIATIONS = 20
SIMILAR_SCORE = 0.7
CACHED_TEXTS = 512
INTENT_SCORE = 2.0


@dataclass(frozen=True)
class Analysis:
    """What one text says about the tools."""

    scores: Scores
    """For each tool, 0 to 1 by ranking, and more by an intent."""
    words: frozenset[str]
    is_recognized: bool
    """The text matches an intent, or shares a word with some tool."""
    by_intent: Mapping[str, str]
    """The tools that its intents name, each with the reason."""


class ToolIndex:
    """Scores texts against a fixed list of tools. Recent texts are cached, since each request repeats earlier turns."""

    def __init__(
        self, specs: Sequence[ToolSpec], intents: Mapping[str, Intent], embedding_scorer: EmbeddingScorer | None
    ) -> None:
        self.specs = specs
        self.position = {spec.name: position for position, spec in enumerate(specs)}
        self._intents = intents
        self._keyword_scorer = KeywordScorer(specs)
        self._embedding_scorer = embedding_scorer
        self.analyze = lru_cache(CACHED_TEXTS)(self._analyze)
        self.keyword_scores = lru_cache(CACHED_TEXTS)(self._keyword_scores)
        self.name_scores = lru_cache(CACHED_TEXTS)(self._name_scores)

    def best_first(self, scores: Scores) -> Iterator[tuple[ToolSpec, float]]:
        """The tools that score at all."""
        [positions] = (scores > 0).nonzero()
        for position in positions[(-scores[positions]).argsort(kind="stable")]:
            yield self.specs[position], float(scores[position])

    def candidates(self, scores: Scores, allowed: Allowed | None, floor: float) -> Iterator[ToolSpec]:
        """The allowed tools, best first, down to the share `floor` of the best one's score."""
        threshold = 0.0
        for spec, score in self.best_first(scores):
            if score < threshold:
                return
            if allowed is None or allowed(spec):
                threshold = threshold or floor * score
                yield spec

    def most_similar(self, name: str) -> str | None:
        """The tool most like this one, if any is much like it."""
        own = self.specs[self.position[name]]
        scores = self.keyword_scores(clipped(f"{own.name} {own.description}"))
        for spec, score in islice(self.best_first(scores), 2):
            if spec is not own and score >= SIMILAR_SCORE:
                return spec.name
        return None

    def why(self, spec: ToolSpec, text: str) -> str:
        """The reason for a tool's score, for the developer."""
        by_intent = self.analyze(text).by_intent
        if spec.name in by_intent:
            return by_intent[spec.name]
        own = set(vocabulary(spec))
        shared = [word for word in dict.fromkeys(words(text)) if word in own]
        if shared:
            # A Chinese character is not listed again beside a pair that holds it.
            paired = "".join(word for word in shared if len(word) == 2 and not word.isascii())
            return "words: " + ", ".join(word for word in shared if len(word) > 1 or word not in paired)
        if not self._embedding_scorer and set(fragments(text)) & set(fragments(spec.name)):
            return "part of the name"
        return "close in meaning"

    def _keyword_scores(self, text: str) -> Scores:
        """Scores from 0 to 1 by words alone."""
        return _normalized(self._keyword_scorer.scores(text))

    def _name_scores(self, text: str) -> Scores:
        """Scores from 0 to 1 by the tools' names alone."""
        matches_at_all = self.keyword_scores(text) > 0
        return _normalized(self._keyword_scorer.name_scores(text) * matches_at_all)

    def _analyze(self, text: str) -> Analysis:
        terms = frozenset(words(text))
        scores = self.keyword_scores(text).copy()
        if self._embedding_scorer and any(term.isalpha() for term in terms):
            # In standard deviations, so that whichever of the two singles out a tool more clearly has more say.
            by_keywords = scores / max(scores.std(), 1 / MAX_DEVIATIONS)
            scores = _normalized(by_keywords + EMBEDDING_WEIGHT * self._embedding_scorer.scores(text))
        by_intent = self._by_intent(text)
        for rank, name in enumerate(by_intent):
            # Above every ranked tool, in the order in which the developer listed them.
            scores[self.position[name]] = INTENT_SCORE - rank / (2 * len(by_intent))
        is_recognized = bool(by_intent) or self._keyword_scorer.knows(terms)
        return Analysis(scores, terms, is_recognized, by_intent)

    def _by_intent(self, text: str) -> dict[str, str]:
        message = phrase_form(text) if self._intents else ""
        reasons: dict[str, str] = {}
        for name, intent in self._intents.items():
            phrase = intent.phrase_in(message)
            if phrase:
                reasons |= {tool: f"intent {name!r}: {phrase!r}" for tool in intent.tools if tool in self.position}
        return reasons


def _normalized(scores: Scores) -> Scores:
    scaled: Scores = scores / (scores.max() or 1)
    return scaled
