"""The places where a batch of texts can be edited, and the draw of a view's masks among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import regex
import xxhash

from augment.edits import Edit
from augment.endings import ending_kind
from augment.pieces import Script, script_of
from kohate_core.batching import Ragged
from kohate_core.encoders.tokens import TextTokenizer
from kohate_core.hangul import nfc

_GRAPHEME = regex.compile(r"\X")
_JOINS_GRAPHEMES = regex.compile(r"[\p{M}\u1100-\u11ff\u200d\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff]")


def uniform(keys: np.ndarray, salt: np.ndarray | int) -> np.ndarray:
    """A number in (0, 1) that depends on the key and the salt alone (SplitMix64)."""
    mixed = keys + (np.atleast_1d(salt).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52


def _composed(source: str) -> tuple[str, dict[int, int] | None]:
    """The text in NFC. Where it matters, also the source offset of each boundary between graphemes."""
    text = nfc(source)
    if text == source and not _JOINS_GRAPHEMES.search(source):
        return text, None
    parts, boundaries, length = [], {0: 0}, 0
    for grapheme in _GRAPHEME.finditer(source):
        parts.append(nfc(grapheme[0]))
        length += len(parts[-1])
        boundaries[length] = grapheme.end()
    return "".join(parts), boundaries


@dataclass(frozen=True)
class Sites:
    """A site is a token, or the run of tokens that share a character. Arrays have one entry per site."""

    sources: list[str]
    texts: list[str]
    """The sources in NFC, which is what the model reads."""
    boundaries: list[dict[int, int] | None]
    tokens: Ragged
    row: np.ndarray
    first_token: np.ndarray
    last_token: np.ndarray
    start: np.ndarray
    """Offsets into the row's entry of `texts`."""
    end: np.ndarray
    script: np.ndarray
    after_space: np.ndarray
    inside_word: np.ndarray
    """Whether it is a part of a word, and not its ending."""
    ending: np.ndarray
    """Its kind of ending, where it is the last part of a word. Otherwise 0."""
    editable: np.ndarray

    @classmethod
    def find(cls, sources: list[str], tokenizer: TextTokenizer, protected: list[regex.Pattern[str]]) -> Self:
        composed = [_composed(source) for source in sources]
        texts, boundaries = [text for text, _ in composed], [each for _, each in composed]
        tokens, offsets = tokenizer.encode_with_offsets(texts)
        joined, origins = joined_text(texts)
        token_row = np.repeat(np.arange(len(texts)), tokens.lengths)
        starts, ends = (offsets + origins[token_row, None]).T
        ends = np.maximum.accumulate(ends)
        opens = starts >= np.r_[0, ends[:-1]]
        first, last = opens.nonzero()[0], np.roll(opens, -1).nonzero()[0]
        row, start, end = token_row[first], starts[first], ends[last]

        spelled = [joined[a:b] for a, b in zip(start.tolist(), end.tolist(), strict=True)]
        # Some tokenizers count the space before a word as part of its first token.
        start = start + np.array([len(text) - len(text.lstrip()) for text in spelled], dtype=int)
        scripts = {text: script_of(text.lstrip()) for text in set(spelled)}
        script = np.array([scripts[text] for text in spelled], dtype=np.int8)
        after_space = np.array([joined[place - 1].isspace() for place in start.tolist()], dtype=bool)

        lettered = np.isin(script, (Script.HANGUL, Script.LATIN))
        continued = lettered & (script == np.roll(script, -1)) & (end == np.roll(start, -1))
        closes_word = np.roll(continued, 1) & ~continued
        ending = np.zeros(len(row), dtype=np.int8)
        ending[closes_word] = [ending_kind(spelled[site]) for site in closes_word.nonzero()[0].tolist()]
        inside_word = continued | (closes_word & (ending == 0))

        blocked = np.zeros(len(joined) + 1, dtype=bool)
        blocked[starts[tokens.values == tokenizer.unknown]] = True
        for text, origin, known in zip(texts, origins.tolist(), boundaries, strict=True):
            for pattern in protected:
                for match in pattern.finditer(text):
                    blocked[origin + match.start() : origin + match.end()] = True
            if known is not None:
                for inner in set(range(len(text))) - known.keys():
                    blocked[origin + inner - 1 : origin + inner + 1] = True
        blocked_before = np.r_[0, blocked.cumsum()]
        editable = (blocked_before[end] == blocked_before[start]) & (script != Script.OTHER)
        start, end = start - origins[row], end - origins[row]
        return cls(
            sources,
            texts,
            boundaries,
            tokens,
            row,
            first,
            last,
            start,
            end,
            script,
            after_space,
            inside_word,
            ending,
            editable,
        )

    def edit(self, site: int, new: str, insert: bool = False) -> Edit:
        """The edit of the source that puts `new` in place of a site, or before it."""
        row, start, end = int(self.row[site]), int(self.start[site]), int(self.end[site])
        if boundaries := self.boundaries[row]:
            start, end = boundaries[start], boundaries[end]
        end = start if insert else end
        return Edit(start, end, self.sources[row][start:end], new)

    def spelling(self, site: int) -> str:
        return self.texts[self.row[site]][self.start[site] : self.end[site]]

    def rank_in_row(self, sites: np.ndarray, priority: np.ndarray) -> np.ndarray:
        """For sites in order, each one's rank among those of its row, lowest priority first."""
        rows = self.row[sites]
        ranks = np.empty(len(sites), dtype=int)
        ranks[np.lexsort((priority, rows))] = np.arange(len(sites)) - rows.searchsorted(rows)
        return ranks

    def keys(self, seed: int) -> np.ndarray:
        """A random key for each site, from the seed, its row's text and its place in that text."""
        rows = np.array(
            [xxhash.xxh3_64_intdigest(text.encode(), seed) for text in self.texts], dtype=np.uint64
        )
        return rows[self.row] + self.start.astype(np.uint64) * np.uint64(0xD1B54A32D192ED03)


def joined_text(texts: list[str]) -> tuple[str, np.ndarray]:
    """The texts as one string, each after a line break, and the offset of each in it."""
    lengths = np.fromiter(map(len, texts), dtype=np.int64, count=len(texts))
    return "\n" + "\n".join(texts) + "\n", np.cumsum(lengths + 1) - lengths


class MaskDraw:
    """The order in which one view tries the open sites. Each attempt takes the next few of a row."""

    def __init__(
        self, sites: Sites, open_sites: np.ndarray, keys: np.ndarray, view: int, rate: float, spread: bool
    ) -> None:
        self.sites = open_sites.nonzero()[0]
        self.rows = sites.row[self.sites]
        priority = uniform(keys[self.sites], 2 * view)
        if spread:
            # Every other site comes first, so masks touch only when there are too many to keep apart.
            # Whole words and endings come before the inner parts of words, which seldom have a good fill.
            row_start = sites.row.searchsorted(self.rows)
            priority += (self.sites - row_start + view + (uniform(keys[row_start], 1 << 40) < 0.5)) % 2
            # Punctuation comes last, since other punctuation makes much the same comment.
            priority += 2 * sites.inside_word[self.sites] + 4 * (sites.script[self.sites] == Script.SYMBOL)
        self.ranks = sites.rank_in_row(self.sites, priority)
        wanted = np.maximum(1, np.rint(rate * np.bincount(sites.row, minlength=len(sites.texts))))
        self.attempt_of = self.ranks // wanted[self.rows].astype(int)

    def chosen(self, attempt: int, pending: np.ndarray) -> np.ndarray:
        """The sites to mask in this attempt, in order, for the rows that are still pending."""
        return self.sites[(self.attempt_of == attempt) & pending[self.rows]]
