"""Find where a piece of normalised text came from, so that answers can point into the source."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein


class _Block(NamedTuple):
    """A stretch that normalising left as it was, or one that it rewrote."""

    source_start: int
    source_end: int
    start: int
    end: int
    unchanged: bool


def lower(text: str) -> str:
    """Lower case of the same length. İ is the one letter that `str.lower` makes two of."""
    return text.replace("İ", "I").lower()


class Reading:
    """A `source` text and what it reads as, `plain`. The two are aligned only once a place is asked for."""

    def __init__(self, source: str, plain: str) -> None:
        self.source, self.plain = source, plain

    @cached_property
    def _blocks(self) -> list[_Block]:
        blocks: list[_Block] = []
        # The hint starts the search near the diagonal, which is quick where a long post is little changed.
        for step in Levenshtein.opcodes(self.source, self.plain, score_hint=64):
            block = _Block(step.src_start, step.src_end, step.dest_start, step.dest_end, step.tag == "equal")
            if blocks and not blocks[-1].unchanged and not block.unchanged:
                blocks[-1] = blocks[-1]._replace(source_end=block.source_end, end=block.end)
            else:
                blocks.append(block)
        return blocks

    def _block_at(self, position: int) -> _Block:
        return self._blocks[bisect_right(self._blocks, position, key=lambda block: block.end)]

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        """The place in the source of `plain[start:end]`. A rewritten stretch is taken whole."""
        first, last = self._block_at(start), self._block_at(end - 1)
        start = first.source_start + (start - first.start) * first.unchanged
        end = last.source_end - (last.end - end) * last.unchanged
        piece = self.source[start:end]
        return end - len(piece.lstrip()), start + len(piece.rstrip())

    def blanked(self, places: list[tuple[int, int]]) -> str:
        """The source, as long as it was, with spaces for whatever reads as these places of `plain`."""
        hidden = bytearray(len(self.plain) + 1)
        for start, end in places:
            hidden[start:end] = b"\1" * (end - start)
        shown = "".join(" " if hide else letter for letter, hide in zip(self.plain, hidden, strict=False))
        pieces = []
        for block in self._blocks:
            piece = self.source[block.source_start : block.source_end]
            is_inner_junk = block.start == block.end and hidden[block.start - 1] and hidden[block.start]
            if is_inner_junk or any(hidden[block.start : block.end]):
                # One rewritten stretch may hold an insult too. That part stays, in its plain spelling.
                piece = shown[block.start : block.end].ljust(len(piece))[: len(piece)]
            pieces.append(piece)
        return "".join(pieces)
