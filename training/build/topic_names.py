"""Names a topic by the phrases that its products' titles often have and others' seldom do.

No list of words is needed, in any language. Words such as "ounce" and "pack" give themselves away by standing near
numbers, and "for", "the" and most brands by seldom ending a phrase.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from string import capwords

import numpy as np

from polyrec.pipeline.catalogue.fields import Record
from polyrec.pipeline.content.terms import UNSPACED_CHARACTERS, plain_text

_TEXT_LENGTH = 120
_LETTER = rf"(?:(?![{UNSPACED_CHARACTERS}])(?:[^\W\d_]|[\u0900-\u0963\u0980-\u0dff]))"  # \w lacks Indic vowel signs
_WORD = rf"(?<!\w){_LETTER}+(?:['\u2019-]{_LETTER}+)*(?!\w)"
_RUN = re.compile(rf"([{UNSPACED_CHARACTERS}]+)|{_WORD}(?: {_WORD})*")
_MEASURE = re.compile(rf"\d[ -]?({_WORD})(?: ({_WORD}))?|({_WORD}) \w\w \d")  # "8 fluid ounce", "pack of 2"
_SHORTEST_WORD, _LONGEST_RUN, _SAME_STEM = 3, 8, 5
# A longer phrase says more, even if fewer titles have it.
_WORDS_BONUS, _CHARACTER_BONUS = {1: 1.0, 2: 1.8, 3: 2.0}, 1.12
_LINKING_LENGTH, _LINKING_ENDINGS = 4, 0.02  # a word this short that so seldom ends a phrase cannot end a name
_LEAST_LIFT = 1.5  # how much more often than all titles the topic's must have each word
_SECOND_PHRASE_SHARE = 0.12  # of the topic's products, for a second phrase to join the name


class Titles:
    """A sample of products, as the phrases that each has: a few words, or a run of unspaced characters."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._spellings: dict[str, Counter[str]] = defaultdict(Counter)
        self._bonus: dict[str, float] = {}
        self._endings, self._measures = Counter[str](), Counter[str]()
        self._held = list(map(self._read, records))
        self._overall = Counter(phrase for held in self._held for phrase in held)

    def _read(self, record: Record) -> list[str]:
        text = " ".join(plain_text(record.get("title") or record.get("description"), _TEXT_LENGTH).split())
        phrases: dict[str, float] = {}
        for run in _RUN.finditer(text):
            if characters := run[1]:
                for size in range(2, min(len(characters), _LONGEST_RUN) + 1):
                    pieces = (characters[at : at + size] for at in range(len(characters) - size + 1))
                    phrases |= dict.fromkeys(pieces, _CHARACTER_BONUS**size)
                    self._endings[characters[-size:]] += 1
            else:
                words = [word if len(word) >= _SHORTEST_WORD else "" for word in run[0].split()]
                for size, bonus in _WORDS_BONUS.items():
                    parts = (words[at : at + size] for at in range(len(words) - size + 1))
                    phrases |= {" ".join(part): bonus for part in parts if all(part)}
                self._endings[words[-1].casefold()] += 1
        self._measures.update({word for words in _MEASURE.findall(text.casefold()) for word in words})
        for spelling, bonus in phrases.items():
            self._bonus[spelling.casefold()] = bonus
            self._spellings[spelling.casefold()][spelling] += 1
        return list(dict.fromkeys(map(str.casefold, phrases)))

    def leading_phrase(self, members: np.ndarray) -> str:
        """In lower case; empty if nothing sets these products apart."""
        return self._best([self._held[at] for at in members], least=min(2, len(members)))

    def name(self, members: np.ndarray) -> str:
        """The leading phrase, and another if many of the products lack that one."""
        first = self.leading_phrase(members)
        rest = [self._held[at] for at in members if first not in self._held[at]]
        second = self._best(rest, max(2, _SECOND_PHRASE_SHARE * len(members)), beside=first) if first else ""
        return " & ".join(self._spelled(phrase) for phrase in (first, second) if phrase)

    def _best(self, titles: list[list[str]], least: float, beside: str = "") -> str:
        counts, overall = Counter(phrase for held in titles for phrase in held), self._overall
        stems = {word[:_SAME_STEM] for word in beside.split()}

        def lift(phrase: str) -> float:
            return counts[phrase] / len(titles) / (overall[phrase] / len(self._held))

        def fits(word: str) -> bool:
            is_measure = 2 * self._measures[word] > overall[word]
            return lift(word) >= _LEAST_LIFT and not is_measure and word[:_SAME_STEM] not in stems

        def score(phrase: str) -> float:
            last = phrase.split()[-1]
            ends_phrases = (self._endings[last] + 0.1) / (overall[last] + 1)
            if len(last) <= _LINKING_LENGTH and ends_phrases < _LINKING_ENDINGS:
                return 0.0
            return counts[phrase] * math.log(lift(phrase)) * self._bonus[phrase] * math.sqrt(min(ends_phrases, 0.3))

        fitting = [phrase for phrase, count in counts.items() if count >= least and all(map(fits, phrase.split()))]
        return max(filter(score, fitting), key=score, default="")

    def _spelled(self, phrase: str) -> str:
        """As most titles have it, unless they shout or have no capitals."""
        [(spelling, _)] = self._spellings[phrase].most_common(1)
        if spelling.islower() or (spelling.isupper() and len(spelling) > _SHORTEST_WORD):
            return capwords(spelling)
        return spelling[0].upper() + spelling[1:] if spelling.split()[0].islower() else spelling
