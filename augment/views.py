"""From texts to views: draw masks, fill them, and try again where a view is no use."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np

from augment.edits import Candidate, Edit, View, splice
from augment.filler import Filler
from augment.filters import ACCEPTED, Offer, reason_names, verdicts
from augment.lexicon import Lexicon
from augment.pieces import Script
from augment.protection import protected_patterns
from augment.settings import AugmentSettings
from augment.sites import MaskDraw, Sites, uniform
from kohate_core.hangul import nfc
from kohate_core.labels import Labelled

Judge = Callable[[list[str]], np.ndarray]
"""Texts to `[rows, labels]` probabilities."""


@dataclass
class Proposal:
    """What one attempt found for one row."""

    options: list[list[tuple[Edit, ...]]] = field(default_factory=list)
    """For each mask that can be filled, its possible edits, the preferred one first."""
    candidates: list[tuple[str, tuple[Candidate, ...]]] = field(default_factory=list)

    def views(self, source: str) -> Iterator[View]:
        for choice in product(*self.options) if self.options else ():
            edits = tuple(edit for option in choice for edit in option)
            yield View(splice(source, edits), edits, tuple(self.candidates))


class ViewMaker:
    def __init__(
        self,
        model: str | Path,
        settings: AugmentSettings,
        seed: int,
        labelled: Labelled | None = None,
        judge: Judge | None = None,
    ) -> None:
        self.settings, self.seed, self.judge = settings, seed, judge
        self.filler = Filler(model, settings)
        self.protected = protected_patterns(settings)
        self.lexicon = Lexicon(labelled) if labelled and settings.label_safety else None

    def make(
        self, sources: list[str], targets: np.ndarray | None = None, explain: bool = False
    ) -> tuple[list[list[View]], Counter[str]]:
        """Each row's views, and the rejections by reason. A row of `targets` may be all false."""
        settings, rejections = self.settings, Counter[str]()
        sites = Sites.find(sources, self.filler.tokenizer, self.protected)
        if settings.rate == 0 or not len(sites.row):
            return [[View(source)] * settings.views for source in sources], rejections
        if targets is None or self.lexicon is None:
            targets = np.zeros(
                (len(sources), len(self.lexicon.space.names) if self.lexicon else 0), dtype=bool
            )
        open_sites, keys = self._open_sites(sites, targets), sites.keys(self.seed)
        source_verdicts = self._judged(sources) if self.judge else None
        made: list[list[View]] = [[] for _ in sources]
        taken = [{text} for text in sites.texts]
        for number in range(settings.views):
            draw = MaskDraw(sites, open_sites, keys, number, settings.rate, settings.spread_masks)
            views, pending = [View(source) for source in sources], np.ones(len(sources), dtype=bool)
            for attempt in range(settings.attempts):
                if not len(chosen := draw.chosen(attempt, pending)):
                    break
                if settings.operation == "delete-swap":
                    proposals = _deletions_and_swaps(
                        sites, open_sites, chosen, uniform(keys[chosen], 2 * number + 1)
                    )
                else:
                    proposals = self._fills(sites, chosen, keys, number, targets, rejections, explain)
                fresh = {}
                for row, proposal in proposals.items():
                    views[row] = View(sources[row], (), tuple(proposal.candidates))
                    unseen = (
                        view for view in proposal.views(sources[row]) if nfc(view.text) not in taken[row]
                    )
                    if view := next(unseen, None):
                        fresh[row] = view
                if source_verdicts is not None and fresh:
                    judged = self._judged([view.text for view in fresh.values()])
                    for row in np.array(list(fresh))[(judged != source_verdicts[list(fresh)]).any(axis=1)]:
                        rejections["judge"] += 1
                        del fresh[row]
                for row, view in fresh.items():
                    views[row], pending[row] = view, False
                    taken[row].add(nfc(view.text))
            for row_views, view in zip(made, views, strict=True):
                row_views.append(view)
        return made, rejections

    def _judged(self, texts: list[str]) -> np.ndarray:
        assert self.judge
        probabilities = np.asarray(self.judge(texts))
        return (probabilities > 0.5) | (probabilities == probabilities.max(axis=1, keepdims=True))

    def _open_sites(self, sites: Sites, targets: np.ndarray) -> np.ndarray:
        free = sites.editable & ~self.lexicon.carriers(sites, targets) if self.lexicon else sites.editable
        if self.settings.operation != "insert":
            return free
        # A word goes in between words, and never between a negation and its verb.
        return (
            sites.editable
            & sites.after_space
            & (np.roll(sites.editable, 1) | (np.diff(sites.row, prepend=-1) > 0))
        )

    def _fills(
        self,
        sites: Sites,
        chosen: np.ndarray,
        keys: np.ndarray,
        view: int,
        targets: np.ndarray,
        rejections: Counter[str],
        explain: bool,
    ) -> dict[int, Proposal]:
        settings, pieces = self.settings, self.filler.pieces
        inserting = settings.operation == "insert"
        script = sites.script[chosen]
        if inserting:
            script = np.where(script == Script.LATIN, Script.LATIN, Script.HANGUL)
        ids, probabilities = self.filler.candidates(sites, chosen, script)
        rows = sites.row[chosen]
        reasons = verdicts(
            Offer(
                ids,
                probabilities,
                sites,
                chosen,
                script,
                targets[rows],
                pieces,
                self.protected,
                self.lexicon,
                settings,
            )
        )
        names, scores = reason_names(settings), np.log(probabilities + 1e-30)
        if settings.temperature:
            # Adding Gumbel noise and taking the best is the same as sampling. The noise depends only on the
            # site and the token, so a view does not depend on its batch.
            noise = uniform(keys[chosen, None] ^ (ids.astype(np.uint64) << np.uint64(32)), 2 * view + 1)
            scores = scores / settings.temperature - np.log(-np.log(noise))
        accepted = reasons == ACCEPTED
        # Candidates behind the one that is taken were never in the running, so they are not counted.
        ahead = scores > np.where(accepted, scores, -np.inf).max(axis=1, keepdims=True)
        rejections.update(names[reason] for reason in reasons[ahead].tolist())
        # A row needs at most one fill for each of its views, besides the original.
        order = np.argsort(np.where(accepted, -scores, np.inf), axis=1, kind="stable")[
            :, : settings.views + 1
        ]
        preferred = np.take_along_axis(np.where(accepted, ids, -1), order, 1)

        proposals: dict[int, Proposal] = defaultdict(Proposal)
        for mask, (site, row, fills) in enumerate(
            zip(chosen.tolist(), rows.tolist(), preferred.tolist(), strict=True)
        ):
            proposal, old = proposals[row], sites.spelling(site)
            texts = [pieces.texts[fill] + " " * inserting for fill in fills if fill >= 0]
            # Where the `original` filter is off, the original may win, and then it stays.
            if texts and texts[0] != old:
                start, end, replaced, _ = sites.edit(site, "", inserting)
                proposal.options.append(
                    [(Edit(start, end, replaced, text),) for text in texts if text != old]
                )
            if explain:
                offered = zip(ids[mask], probabilities[mask].tolist(), reasons[mask], strict=True)
                listed = (
                    Candidate(pieces.texts[i], p, None if r == ACCEPTED else names[r]) for i, p, r in offered
                )
                proposal.candidates.append((old, tuple(listed)))
        return proposals


def _deletions_and_swaps(
    sites: Sites, open_sites: np.ndarray, chosen: np.ndarray, coins: np.ndarray
) -> dict[int, Proposal]:
    proposals: dict[int, Proposal] = defaultdict(Proposal)
    partners = np.r_[open_sites[1:] & (np.diff(sites.row) == 0), False]
    partners[chosen - 1] = False
    for site, coin in zip(chosen.tolist(), coins.tolist(), strict=True):
        edits: tuple[Edit, ...] = (sites.edit(site, ""),)
        if coin < 0.5 and partners[site] and sites.spelling(site) != sites.spelling(site + 1):
            edits = (sites.edit(site, sites.spelling(site + 1)), sites.edit(site + 1, sites.spelling(site)))
        proposals[int(sites.row[site])].options.append([edits])
    return proposals
