"""Candidate filters. Each maps an offer to the candidates that it refuses, and its name is the reason."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import regex

from augment.endings import particle_fits
from augment.lexicon import LONGEST_RUN, Lexicon
from augment.pieces import Pieces, Script
from augment.settings import AugmentSettings
from augment.sites import Sites

ACCEPTED = -1
# A token with this probability or more is the only candidate.
CERTAINTY = 0.95
LEAST_FRAGMENT_PROBABILITY = 0.15


@dataclass(frozen=True)
class Offer:
    """The model's candidates, `[masks, candidates]`, with all that filters may ask about them."""

    ids: np.ndarray
    probabilities: np.ndarray
    sites: Sites
    chosen: np.ndarray
    """The site of each mask."""
    script: np.ndarray
    """The script that each mask stands for."""
    targets: np.ndarray
    """The labels of each mask's row; all false in a row with no label."""
    pieces: Pieces
    protected: list[regex.Pattern[str]]
    lexicon: Lexicon | None
    settings: AugmentSettings

    @property
    def inserting(self) -> bool:
        return self.settings.operation == "insert"

    def reads_as(self, token_places: np.ndarray) -> np.ndarray:
        """Whether each candidate reads like the token at a place, where that place is in the mask's row."""
        tokens, rows = self.sites.tokens, self.sites.row[self.chosen]
        in_row = (token_places >= tokens.starts[rows]) & (
            token_places < (tokens.starts + tokens.lengths)[rows]
        )
        spelling = self.pieces.spelling[tokens.values.take(token_places, mode="clip")]
        return (self.pieces.spelling[self.ids] == spelling[:, None]) & in_row[:, None]

    def context(self, mask: int, candidate: int) -> tuple[str, str, str]:
        """The candidate's text, with the characters on either side of it."""
        site = self.chosen[mask]
        text, start, end = (
            self.sites.texts[self.sites.row[site]],
            self.sites.start[site],
            self.sites.end[site],
        )
        after = "" if self.inserting else text[end : end + LONGEST_RUN - 1]
        return (
            text[max(0, start - LONGEST_RUN + 1) : start],
            self.pieces.texts[self.ids[mask, candidate]],
            after,
        )


Filter = Callable[[Offer, np.ndarray], np.ndarray]
"""`(offer, live) -> refused`. `live` marks the candidates that no earlier filter refused."""


def special(offer: Offer, live: np.ndarray) -> np.ndarray:
    return ~offer.pieces.is_text[offer.ids]


def word_boundary(offer: Offer, live: np.ndarray) -> np.ndarray:
    original = offer.sites.tokens.values[offer.sites.first_token[offer.chosen]]
    wanted = offer.pieces.starts_word[original] | offer.inserting
    return offer.pieces.starts_word[offer.ids] != wanted[:, None]


def symbol(offer: Offer, live: np.ndarray) -> np.ndarray:
    return (offer.pieces.script[offer.ids] == Script.SYMBOL) != (offer.script == Script.SYMBOL)[:, None]


def script(offer: Offer, live: np.ndarray) -> np.ndarray:
    return offer.pieces.script[offer.ids] != offer.script[:, None]


def original(offer: Offer, live: np.ndarray) -> np.ndarray:
    return offer.reads_as(offer.sites.last_token[offer.chosen])


def neighbour(offer: Offer, live: np.ndarray) -> np.ndarray:
    first, last = offer.sites.first_token[offer.chosen], offer.sites.last_token[offer.chosen]
    return offer.reads_as(first - 1) | offer.reads_as(first if offer.inserting else last + 1)


def improbable(offer: Offer, live: np.ndarray) -> np.ndarray:
    return offer.probabilities < offer.settings.min_probability


def fragment(offer: Offer, live: np.ndarray) -> np.ndarray:
    """The rest of a word fits its own beginning and little else: an unsure fill there makes a non-word."""
    unsure = offer.probabilities < LEAST_FRAGMENT_PROBABILITY
    return unsure & (offer.sites.inside_word[offer.chosen] & (not offer.inserting))[:, None]


def grammar(offer: Offer, live: np.ndarray) -> np.ndarray:
    """An ending keeps its kind, the end of a noun does not become one, and particles fit their word."""
    if offer.inserting:
        return np.zeros_like(live)
    ending, kinds = offer.sites.ending[offer.chosen, None], offer.pieces.ending[offer.ids]
    continues_word = ~offer.pieces.starts_word[offer.ids]
    refused = continues_word & (kinds != ending) & (offer.script == Script.HANGUL)[:, None]
    for mask, candidate in np.argwhere(live & ~refused).tolist():
        before, fill, after = offer.context(mask, candidate)
        refused[mask, candidate] = not (particle_fits(before, fill + after) and particle_fits(fill, after))
    return refused


def protected(offer: Offer, live: np.ndarray) -> np.ndarray:
    """A fill may not make a negation, a number, or anything else that could not be edited."""
    refused = np.zeros_like(live)
    for mask, candidate in np.argwhere(live).tolist():
        before, fill, after = offer.context(mask, candidate)
        refused[mask, candidate] = any(
            match.start() < len(before) + len(fill) and match.end() > len(before)
            for pattern in offer.protected
            for match in pattern.finditer(before + fill + after)
        )
    return refused


def label(offer: Offer, live: np.ndarray) -> np.ndarray:
    """A fill may not carry a label that its row does not have."""
    refused = np.zeros_like(live)
    if offer.lexicon and live.any():
        carried = offer.lexicon.brought_in([offer.context(*place) for place in np.argwhere(live).tolist()])
        refused[live] = (carried & ~offer.targets[live.nonzero()[0]]).any(axis=1)
    return refused


FILTERS: dict[str, Filter] = {
    each.__name__: each
    for each in (
        special,
        word_boundary,
        symbol,
        script,
        original,
        neighbour,
        improbable,
        fragment,
        grammar,
        protected,
        label,
    )
}


def reason_names(settings: AugmentSettings) -> list[str]:
    """The reasons that `verdicts` numbers. No setting lets a special token into a text."""
    return ["special", *(name for name in settings.filters if name != "special"), "certainty"]


def verdicts(offer: Offer) -> np.ndarray:
    """For each candidate, ACCEPTED or the number of the reason against it."""
    *names, _ = reason_names(offer.settings)
    reasons = np.full(offer.ids.shape, ACCEPTED)
    reasons[offer.probabilities[:, 0] >= CERTAINTY, 1:] = len(names)
    for number, name in enumerate(names):
        live = reasons == ACCEPTED
        reasons[live & FILTERS[name](offer, live)] = number
    return reasons
