"""From draws of sparse models to disjoint sets of columns that each hold a real effect."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.typing import Array, Matrix
from .candidates import Candidates

LINKED, LARGEST = 0.3, 50  # a set's least correlation with its lead, and its most members
LEAST_LEAD = 0.03  # of the draws, in which a lead must occur
LEAST_PROBABILITY = 0.6  # a set without any evidence has up to a half


class Signal(NamedTuple):
    """Columns, the likeliest first; the sign of the first; and the draws that bear them out."""

    columns: Array
    direction: int
    hits: Array


@dataclass(frozen=True)
class Draws:
    """Draws from the posterior. Those of one sweep, one from each of the `chains`, lie together.

    Attributes
    ----------
    index : ndarray
        The candidates that were drawn, the most often first.
    proposed : ndarray
        How often each was expected to be proposed, which is far less noisy than its draws.
    slopes : sparse matrix
        Their standardised slopes, a row a draw.
    links : sparse matrix
        For the first of them, the sign of each correlation that is at least `LINKED`.
    owner, shares : ndarray
        As in `Candidates`.
    inclusion : ndarray
        Each column's probability of a non-zero slope.
    disagreement : float
        The second of the `errors`, when the chains stopped.
    companions : sparse matrix or None
        As from `find_companions`.
    """

    index: Array
    proposed: Array
    slopes: Matrix
    links: Matrix
    owner: Array
    shares: Array
    inclusion: Array
    chains: int
    disagreement: float = 0.0
    companions: Matrix = None

    @classmethod
    def none(cls, p: int) -> Draws:
        """Return the draws where every column is a covariate."""
        slopes, links, every = sparse.csr_matrix((1, 0)), sparse.csr_matrix((0, 0)), np.arange(p)
        return cls(every[:0], np.empty(0), slopes, links, every, np.ones(p), np.full(p, np.nan), 1)

    @classmethod
    def gather(
        cls, slopes: Matrix, inclusion: Array, proposed: Array, candidates: Candidates, chains: int
    ) -> Draws:
        """Keep what the sets are made from. The first three have an entry for each candidate."""
        counts, owner = slopes.getnnz(axis=0), candidates.owner
        drawn = np.flatnonzero(counts)
        index = drawn[np.lexsort([-proposed[drawn], -counts[drawn]])]
        rows = candidates.take(index).astype(np.float32)
        products = rows[: np.sum(counts >= LEAST_LEAD * slopes.shape[0])] @ rows.T
        links = np.sign(products).astype(np.int8) * (np.abs(products) > LINKED * rows.shape[1])
        kept, links = sparse.csr_matrix(slopes[:, index]), sparse.csr_matrix(links)
        return cls(
            index, proposed[index], kept, links, owner, candidates.shares, inclusion[owner], chains
        )

    def signals(self, fdr: float) -> list[Signal]:
        """Return the likeliest sets, as many as keep their mean probability of error at `fdr`."""
        options = []
        for thrift in (2, 0):  # small sets first; if some are then too doubtful, larger ones
            found = sorted(self._sets(fdr, thrift), key=lambda signal: -signal.hits.mean())
            errors = np.cumsum([1 - signal.hits.mean() - fdr for signal in found])
            options.append(found[: np.count_nonzero(errors <= 0)])
            if len(options[0]) == len(found):
                break
        joined: list[Signal] = []
        best: list[Signal] = max(options, key=len)
        for signal in map(self._in_columns, best):
            # Only companions can make sets overlap. They are then one signal.
            shared = [
                at
                for at, other in enumerate(joined)
                if np.isin(other.columns, signal.columns).any()
            ]
            parts = [*(joined[at] for at in shared), signal]
            members = np.array(
                list(dict.fromkeys(np.concatenate([part.columns for part in parts])))
            )
            joined = [other for at, other in enumerate(joined) if at not in shared]
            joined.insert(shared[0] if shared else len(joined), parts[0]._replace(columns=members))
        return joined

    def errors(self) -> tuple[float, float]:
        """Return the typical and the largest Monte Carlo error of the sets' probabilities."""
        rates = [signal.hits.reshape(-1, self.chains).mean(axis=0) for signal in self._sets()]
        variances = np.array([rate.var() for rate in rates] or [0]) / (self.chains - 1)
        return np.sqrt(variances.mean()), np.sqrt(variances.max())

    def _sets(self, fdr: float = 0.1, thrift: float = 2) -> list[Signal]:
        """Grow a set from each lead in turn, and cut it where its size and its risk balance.

        A draw bears a set out if its members' slopes add up to an effect in the lead's direction.
        That they are merely non-zero would be true of any large set, by the prior alone.
        """
        slopes, least = self.slopes.T.toarray(), max(1 - 2 * fdr, LEAST_PROBABILITY)
        present, unused, found = slopes != 0, np.ones(len(slopes), dtype=bool), []
        for lead, links in enumerate(self.links.toarray()):
            near = np.flatnonzero(links * unused)
            if not unused[lead] or present[near].any(axis=0).mean() < least:
                continue
            members = near[
                _grow(int(near.searchsorted(lead)), present[near], self.proposed[near], fdr / 4)
            ]
            direction, sizes = np.sign(slopes[lead].sum()), np.arange(1, len(members) + 1)
            hits = np.cumsum(slopes[members] * links[members, None], axis=0) * direction > 0
            chances = hits.mean(axis=1)
            # As in Spector and Janson's BLiP, a set is worth more the smaller it is.
            worth = np.where(
                chances >= least, chances + fdr * (thrift / sizes - sizes / 100), -np.inf
            )
            if np.isfinite(worth[best := worth.argmax()]):
                unused[members[: best + 1]] = False
                found.append(Signal(np.sort(members[: best + 1]), int(direction), hits[best]))
        return found

    def _in_columns(self, signal: Signal) -> Signal:
        """Replace each candidate by its columns, the weightiest first, and add the companions."""
        parts = [
            np.array([at]) if at < len(self.owner) else np.flatnonzero(self.owner == at)
            for at in self.index[signal.columns]
        ]
        columns = np.concatenate([part[np.argsort(-np.abs(self.shares[part]))] for part in parts])
        if self.companions is not None:
            columns = np.append(columns, self.companions[signal.columns[0]].indices)
        direction = signal.direction * int(np.sign(self.shares[columns[0]]))
        return signal._replace(columns=columns, direction=direction)


def _grow(lead: int, present: Array, proposed: Array, missed: float) -> Array:
    """Add the column that does most for the draws still without a member, until few are left.

    Its count among them would favour the lucky columns, and so flatter the set. The share of its
    draws that lie among them, by Jeffreys' rule, is taken of its expected count instead.
    """
    members, left, ones = [lead], ~present[lead], present.astype(np.float32)
    worth = proposed / (ones.sum(axis=1) + 1)
    while np.count_nonzero(left) > missed * len(left) and len(members) < min(LARGEST, len(ones)):
        worth[members[-1]] = -1
        members.append((worth * (ones @ left + 0.5)).argmax())
        left &= ~present[members[-1]]
    return np.array(members)
