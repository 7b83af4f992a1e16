"""From records to hashed terms: words and word pairs, runs of characters where a script has no spaces, attributes."""

import functools
import html
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polyrec.pipeline.catalogue.content import attribute_tokens
from polyrec.pipeline.catalogue.fields import Record, shown
from polyrec.pipeline.kernel import kernel

MOST_TITLE_CHARACTERS, MOST_DESCRIPTION_CHARACTERS, MOST_ATTRIBUTES = 300, 5000, 100
_LATIN_STEM, _OTHER_STEM, _GREEK = 6, 5, 0x370  # cutting words to so many letters joins their inflections
_PAIR_WEIGHT, _NUMBER_WEIGHT, _DESCRIPTION_WEIGHT = 0.4, 0.5, 0.5  # beside a word of the title
_ATTRIBUTE_WEIGHT, _FULL_WEIGHT_ATTRIBUTES = 1.3, 4
_SLOTS = 2**14  # more than one product's terms can be

# What a character is. Those from _IDEOGRAPH on are of scripts that do not put spaces around words.
_GAP, _IGNORED, _LETTER, _DIGIT, _IDEOGRAPH, _SYLLABLE, _UNSPACED_LETTER = range(7)
_UNSPACED = {
    _IDEOGRAPH: [(0x3400, 0xA000), (0xF900, 0xFB00)],
    _SYLLABLE: [(0x3041, 0x30FB), (0x30FC, 0x3100), (0xAC00, 0xD7A4)],  # kana and Hangul
    _UNSPACED_LETTER: [(0xE01, 0xFDB), (0x1000, 0x10A0), (0x1780, 0x17DE)],  # Thai, Lao, Tibetan, Burmese, Khmer
}
UNSPACED_CHARACTERS = "".join(f"{chr(first)}-{chr(end - 1)}" for runs in _UNSPACED.values() for first, end in runs)
_TAG = re.compile(r"</?[a-zA-Z!][^<>]*>")
_START, _MULTIPLIER, _S = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, ord("s")


class Terms(NamedTuple):
    """Product i has the distinct keys[ends[i] : ends[i + 1]]."""

    keys: np.ndarray
    emphasis: np.ndarray  # by where and how often the product has the term; about 1 for a word of the title
    ends: np.ndarray


@functools.cache
def _characters() -> tuple[np.ndarray, np.ndarray]:
    """Each character's kind, and the character without its accents."""
    kinds, plain = np.zeros(0x10000, np.uint8), np.arange(0x10000)
    by_class = {"L": _LETTER, "M": _LETTER, "N": _DIGIT}
    for first, end in ((0, 0x3400), (0xA000, 0xAC00)):
        kinds[first:end] = [by_class.get(unicodedata.category(chr(point))[0], _GAP) for point in range(first, end)]
    for first, end in ((0xC0, 0x400), (0x1E00, 0x2000)):  # Latin and Greek
        plain[first:end] = [ord(unicodedata.normalize("NFD", chr(point))[0]) for point in range(first, end)]
    for kind, ranges in _UNSPACED.items():
        for first, end in ranges:
            kinds[first:end] = kind
    kinds[0x300:0x370] = kinds[[ord("'"), 0x2019, 0xAD]] = _IGNORED  # loose accents, apostrophes, the soft hyphen
    return kinds, plain


@kernel
def _mix(state: int, number: int) -> np.int64:
    """Unsigned, since the compiler takes it that signed numbers never overflow."""
    mixed = (np.uint64(state) ^ np.uint64(number)) * np.uint64(_MULTIPLIER)
    return np.int64(mixed ^ mixed >> np.uint64(29))


@kernel
def _kind(kinds: np.ndarray, point: int) -> int:
    return kinds[point] if point < 0x10000 else _IDEOGRAPH if point >> 17 == 1 else _GAP  # planes 2 and 3


@kernel
def _read_word(text: np.ndarray, at: int, kinds: np.ndarray, plain: np.ndarray) -> tuple[int, int, int]:
    """The keys of the word without a plural s and of its stem, and where it ends. One with a digit is its own stem."""
    word = stem = singular = _START
    length = last = second_last = digits = 0
    while at < len(text):
        kind = _kind(kinds, text[at])
        if kind == _GAP or kind >= _IDEOGRAPH:
            break
        if kind != _IGNORED:
            second_last, last, singular = last, plain[text[at]], word
            word, length, digits = _mix(word, last), length + 1, digits + (kind == _DIGIT)
            if length <= (_LATIN_STEM if last < _GREEK else _OTHER_STEM) or digits:
                stem = word
        at += 1
    if length > 3 and last == _S and second_last != _S:
        return singular, singular if stem == word else stem, at
    return word, stem, at


@kernel
def _read_text(
    text: np.ndarray, is_title: bool, kinds: np.ndarray, plain: np.ndarray, keys: np.ndarray, weights: np.ndarray
) -> int:
    """Writes each occurrence of a term, and returns their number. A title's first words count up to twice."""
    at = size = before = second_before = 0  # the last two units of this phrase, if any
    place, kind_before = 0.0, _GAP
    while at < len(text):
        kind = _kind(kinds, text[at])
        if kind <= _IGNORED:
            at, before = at + 1, before if kind_before < _IDEOGRAPH else 0
            continue
        if kind >= _IDEOGRAPH:
            unit = alone = _mix(_START, np.int64(text[at]))
            alone_weight, pair_weight, step = 0.5 * (kind == _IDEOGRAPH), 1.0, 0.4
            at += 1
        else:
            unit, alone, at = _read_word(text, at, kinds, plain)
            alone_weight, pair_weight, step = _NUMBER_WEIGHT if kind == _DIGIT else 1.0, _PAIR_WEIGHT * is_title, 1.0
        if (kind >= _IDEOGRAPH) != (kind_before >= _IDEOGRAPH):
            before = 0
        emphasis = 1 + is_title / (1 + place)
        if alone_weight:
            keys[size], weights[size], size = alone, alone_weight * emphasis, size + 1
        if pair_weight and before and (kind != _UNSPACED_LETTER or second_before):
            lead = _mix(~second_before, before) if kind == _UNSPACED_LETTER else before
            keys[size], weights[size], size = _mix(~lead, unit), pair_weight * emphasis, size + 1
        second_before, before, kind_before, place = before, unit, kind, place + step
    return size


@kernel
def _read_tokens(text: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> int:
    """The same for tokens that each end in a zero. Many attributes together weigh as much as a few."""
    size, key = 0, ~_START
    for point in text:
        key = _mix(key, np.int64(point))
        if not point and size < MOST_ATTRIBUTES:
            keys[size], key, size = key, ~_START, size + 1
    weights[:size] = _ATTRIBUTE_WEIGHT * min(1.0, np.sqrt(_FULL_WEIGHT_ATTRIBUTES / max(size, 1)))
    return size


@kernel
def _terms(text: np.ndarray, text_ends: np.ndarray, kinds: np.ndarray, plain: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of Terms, from each product's title, tokens and description."""
    keys, emphasis = np.empty(2 * len(text), np.int64), np.empty(2 * len(text), np.float32)
    ends, size = np.zeros(len(text_ends) // 3 + 1, np.int64), 0
    found, weights, mentions = np.empty(_SLOTS, np.int64), np.empty(_SLOTS), np.empty(_SLOTS)
    places = np.full(_SLOTS, -1)  # a hash table, in which earlier products' entries count as empty
    for product in range(len(ends) - 1):
        first = size
        for part in range(3):
            piece = text[text_ends[3 * product + part] : text_ends[3 * product + part + 1]]
            if part == 1:
                count = _read_tokens(piece, found, weights)
            else:
                count = _read_text(piece, part == 0, kinds, plain, found, weights)
            for at in range(count):
                slot = found[at] % _SLOTS
                while places[slot] >= first and keys[places[slot]] != found[at]:
                    slot = (slot + 1) % _SLOTS
                if places[slot] < first:
                    places[slot], keys[size], emphasis[size], mentions[size - first] = size, found[at], 0, 0
                    size += 1
                place, weight = places[slot], weights[at]
                if part == 2:
                    mentions[place - first] += weight
                    weight = min(1.0, _DESCRIPTION_WEIGHT * np.sqrt(mentions[place - first] * weight))
                emphasis[place] = max(emphasis[place], weight)
        ends[product + 1] = size
    return keys[:size].view(np.uint64), emphasis[:size], ends


def plain_text(value: Any, limit: int) -> str:
    """A title or description without its markup, and with one spelling for each character."""
    text = (shown(value) or "")[: 4 * limit]
    return unicodedata.normalize("NFKC", html.unescape(_TAG.sub(" ", text)))[:limit] if text else ""


def terms_of(records: Sequence[Record], extra_tokens: Sequence[list[str]]) -> Terms:
    pieces: list[str] = []
    for record, extra in zip(records, extra_tokens, strict=True):
        title, description = MOST_TITLE_CHARACTERS, MOST_DESCRIPTION_CHARACTERS
        pieces += (
            plain_text(record.get("title"), title).casefold()[:title],
            "".join(f"{token}\0" for token in (*extra, *attribute_tokens(record))),
            plain_text(record.get("description"), description).casefold()[:description],
        )
    text = np.frombuffer("".join(pieces).encode("utf-32-le"), np.uint32)
    return Terms(*_terms(text, np.cumsum([0, *map(len, pieces)]), *_characters()))
