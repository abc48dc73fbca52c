"""Which candidates are tried, and which wins, by cross-validated loss and sparsity. Stability has no say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cstg.errors import CstgError
from cstg.selection.learner import Candidate
from cstg.selection.race import Race, Trial
from cstg.selection.scoring import mean_and_error

_AMPLE_SKILL = 0.15
_NEGLIGIBLE = 0.005  # a share of the loss


@dataclass(frozen=True)
class Contest:
    """One tuning. A candidate is cross-validated only while it may still win."""

    race: Race
    follow_ups: Callable[[Candidate, bool, Sequence[Candidate]], list[Candidate]]  # as in Learner
    affordable_t: Callable[[], float]  # as in cstg.selection.shortlist
    baseline: np.ndarray  # the baseline's losses, laid out as a trial's
    tolerance: float  # the standard errors of loss that a sparser or simpler candidate may cost
    features: int  # the table's
    is_thin: bool  # wide, and with too few rows for a search to be at its best

    @property
    def trials(self) -> list[Trial]:
        """All that were finished, with the shortlists last."""
        return sorted(self.race.finished.values(), key=lambda trial: trial.candidate.shortlist)

    def winner(self, candidates: Sequence[Candidate]) -> Trial:
        """The best shortlist among `candidates` and their follow-ups, unless the others clearly predict better."""
        shortlists = [candidate for candidate in candidates if candidate.shortlist]
        others = [candidate for candidate in candidates if not candidate.shortlist]
        finalists = self.race.for_lowest(shortlists, _NEGLIGIBLE)
        if not finalists:
            return self._best_of_path(others)
        shortlist = self._simplest(finalists)
        if self._is_dense(shortlist):
            rival = self._best_of_path(others)
            if self._is_close(rival, shortlist, self.tolerance):
                return rival
        shortlist = self._followed_up(shortlist, shortlists)
        strictest = self._strictest(shortlist)
        scouts = self._scouts(others, shortlist, strictest)
        if any(self._displaces(scout, strictest) for scout in scouts):
            rival = self._best_of_path(others)
            if self._displaces(rival, strictest):
                return rival
        if self.is_thin and not self._has_skill(shortlist, 3.0):
            # So few rows can prove no difference, and the search has found little to defend.
            return _lowest([shortlist, *scouts])
        return strictest

    def or_shrunk(self, best: Trial, candidates: Callable[[], list[Candidate]]) -> Trial:
        """Where `best` explains little, it must beat the shrunk `candidates`, which add to it, clearly."""
        if best.loss < (1 - _AMPLE_SKILL) * float(self.baseline.mean()):
            return best
        return next(
            (trial for trial in self.race.run(candidates()) if self._is_close(trial, best, 2.0)), best
        )

    # Comparisons

    def _negligible(self, best: Trial) -> float:
        return _NEGLIGIBLE * best.loss + 0.0005 * float(self.baseline.mean())

    def _is_close(self, trial: Trial, best: Trial, errors: float) -> bool:
        """Whether `trial` is worse than `best` by no more than `errors` standard errors, or than matters."""
        gap, error = mean_and_error(trial.losses - best.losses, self.race.units)
        return gap <= max(errors * error, self._negligible(best))

    def _has_skill(self, trial: Trial, errors: float = 2.0) -> bool:
        gain, error = mean_and_error(self.baseline - trial.losses, self.race.units)
        return gain > errors * error and trial.features > 0

    def _displaces(self, trial: Trial, shortlist: Trial) -> bool:
        """A network that selects nothing never does: that would hide weak features, which hardly move the loss."""
        return self._has_skill(trial, 1.0) and not self._is_close(shortlist, trial, 2 * self.tolerance)

    # Shortlists

    def _simplest(self, trials: Sequence[Trial]) -> Trial:
        """The simplest of the trials whose loss is as good as the lowest."""
        equals = [trial for trial in trials if self._is_close(trial, _lowest(trials), 0.0)]
        return min(equals, key=lambda trial: (trial.effort, trial.loss))

    def _is_dense(self, shortlist: Trial) -> bool:
        """Whether most features help, and so much that the question is which of them can be spared."""
        is_long = shortlist.features > self.features / 2
        return is_long and shortlist.loss < (1 - _AMPLE_SKILL) * float(self.baseline.mean())

    def _followed_up(self, best: Trial, candidates: Sequence[Candidate]) -> Trial:
        """`best`, or its follow-ups for as long as they clearly gain."""
        tried, margin = list(candidates), max(2 * self.tolerance, 1.0)
        while True:
            more = self.follow_ups(best.candidate, self._has_skill(best), tried)
            tried += more
            challengers = self.race.against(best, more, margin)
            better = [trial for trial in challengers if not self._is_close(best, trial, margin)]
            if not better:
                return best
            best = _lowest(better)

    def _strictest(self, best: Trial) -> Trial:
        """If every feature is strong: a shortlist that asks for more, and a larger penalty, where they cost nothing."""
        least_t = self.affordable_t()
        if not least_t:
            return best
        strict = replace(best.candidate, least_t=least_t)
        trials = self.race.run([strict, replace(strict, penalty=4 * (strict.penalty or 0))])
        close = [trial for trial in trials if self._is_close(trial, best, self.tolerance)]
        equals = [trial for trial in close if self._is_close(trial, _lowest(close), 0.0)]
        return min(equals, key=lambda trial: trial.features, default=best)

    def _scouts(self, candidates: Sequence[Candidate], shortlist: Trial, holder: Trial) -> list[Trial]:
        """A few of the networks without a shortlist, to see whether the rest are worth their cost."""
        penalties = sorted({candidate.penalty or 0 for candidate in candidates})[0:6:2]
        few = [one for one in candidates if one.penalty in penalties and one.pooled == candidates[0].pooled]
        if self._has_skill(shortlist, 3.0):
            return self.race.against(holder, few, 2 * self.tolerance)
        # Where little has been found, a scout that fails on one fold may yet find something on the next.
        scouts = self.race.run(few)
        if scouts and not any(map(self._has_skill, [shortlist, *scouts])):
            scouts += self.race.run(self.follow_ups(scouts[0].candidate, False, few)[1:2])
        return scouts

    # A path of penalties

    def _best_of_path(self, candidates: Sequence[Candidate]) -> Trial:
        trials = self.race.for_lowest(candidates, _NEGLIGIBLE) or self.race.run(candidates)
        if not trials:
            raise CstgError(
                "Every fit made for tuning diverged or failed. Lower model.learning_rate, or check the data."
            )
        # The best kind of network has its whole path, which shows the reader what each penalty costs.
        going = {trial.candidate for trial in trials}
        kind = replace(self._pick(trials).candidate, penalty=None)
        trials = self.race.run(
            [one for one in candidates if one in going or replace(one, penalty=None) == kind]
        )
        best = self._pick(trials)
        is_skilled = self._has_skill(best)
        more = self.follow_ups(best.candidate, is_skilled, candidates)
        longer = [candidate for candidate in more if is_skilled and candidate.steps != best.candidate.steps]
        trials += self.race.against(_lowest(trials), longer, 1.0)
        return self._pick(
            trials + self.race.run([candidate for candidate in more if candidate not in longer])
        )

    def _pick(self, trials: Sequence[Trial]) -> Trial:
        """The length and the pooling are settled first, by loss.

        Left to sparsity, pooling would lose to free contexts, which look sparser when each keeps its own accidents.
        """
        best = _lowest(trials)
        # Longer training has to earn its cost, or it would win by chance one time in three.
        short = [trial for trial in trials if trial.candidate.steps == trials[0].candidate.steps]
        if self._is_close(_lowest(short), best, 1.0):
            trials, best = short, _lowest(short)
        poolings = {
            trial.candidate.pooled for trial in trials if trial.loss <= best.loss + self._negligible(best)
        }
        picks = [
            self._sparsest([one for one in trials if one.candidate.pooled == pooled]) for pooled in poolings
        ]
        return min(picks, key=lambda trial: trial.features - 0.3 * bool(trial.candidate.pooled))

    def _sparsest(self, trials: Sequence[Trial]) -> Trial:
        """Of the candidates within the tolerance of the best loss, the sparsest, then the simplest.

        Where several penalties give that sparsity, the middle one is furthest from a lost feature and a false one.
        """
        close = [trial for trial in trials if self._is_close(trial, _lowest(trials), self.tolerance)]
        fewest = min(trial.features for trial in close)
        sparse = [trial for trial in close if trial.features <= 1.03 * fewest + 0.1]
        least_effort = min(trial.effort for trial in sparse)
        plateau = [trial for trial in sparse if trial.effort == least_effort]
        plateau.sort(key=lambda trial: trial.candidate.penalty or 0)
        return plateau[(len(plateau) - 1) // 2]


def _lowest(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.loss)
