"""c-STG as a learner: resamples are screened, trained in stacks, and read."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cstg.arrays import Put
from cstg.config import ModelSettings, RunSettings
from cstg.messages import progress
from cstg.model.engines import arrays_on, resolve_device, stack_size
from cstg.model.inference import Model
from cstg.model.layout import Architecture
from cstg.model.records import Member
from cstg.model.saving import model_arrays
from cstg.model.schedule import Schedule
from cstg.model.train import Trained, train
from cstg.selection import candidates
from cstg.selection.learner import Candidate, FitEffects, Learned, T, effect_sizes
from cstg.selection.members import Screen, Screened, make_member
from cstg.selection.problem import Problem, Resample
from cstg.selection.saving import design_arrays
from cstg.selection.scaling import standardised, thinned
from cstg.workers.memory import memory_budget
from cstg.workers.threads import spread, usable_cores

Trials = Sequence[tuple[Candidate, Resample]]

_SCREENED_TOGETHER = 48  # resamples


class _Batch(NamedTuple):
    """Trials that train together. They may differ in penalty and rows, but not in shape or length."""

    shape: Architecture
    schedule: Schedule
    places: list[int]


class NetworkLearner:
    """The Learner of c-STG, with the model's `settings` and the device and limits of `run`."""

    def __init__(self, settings: ModelSettings, run: RunSettings, *, shortlists: bool = True) -> None:
        self.settings, self.shortlists = settings, shortlists
        self.device = resolve_device(run.device)
        self.cores = run.threads or usable_cores()
        self.threads = self.cores if self.device == "cpu" else 1
        self.memory_mb = memory_budget(self.device, run.memory_mb)
        self._screens: dict[int, Screen] = {}  # by the id of the resample, which its screen keeps alive

    def simplest(self, problem: Problem, unexplained: float) -> Candidate:
        return candidates.simplest(self.settings, problem, unexplained, self.shortlists)

    def challengers(self, problem: Problem, unexplained: float, choice: Candidate) -> list[Candidate]:
        return candidates.challengers(self.settings, problem, unexplained, choice)

    def fit(self, problem: Problem, trials: Trials, read: Callable[[Learned, Resample], T]) -> list[T]:
        screened = self._screen(problem, trials)

        def member_of(place: int, schedule: Schedule) -> Member:
            candidate, resample = trials[place]
            own = resample.shuffled or problem
            member = make_member(own, candidate, resample, screened[place], schedule.early_stopping)
            return member if own is problem else replace(member, y=own.table.y)

        def fit_stack(stack: _Batch) -> dict[int, T]:
            shape, schedule, places = stack
            spare = self.cores // self.threads  # beside a GPU, the cores share the work around the training
            members = spread(lambda place: member_of(place, schedule), places, spare)
            trained = train(shape, problem.table, members, schedule, self.device)

            def result(i: int) -> T:
                member, resample, hard = members[i], trials[places[i]][1], schedule.refit > 0
                model = Model(shape, trained[i].params, member.inputs, member.y_centre, member.y_scale, hard)
                own = resample.shuffled or problem
                return read(LearnedNetwork(own, screened[places[i]], member, model, trained[i]), resample)

            return dict(zip(places, spread(result, range(len(places)), spare), strict=True))

        results: dict[int, T] = {}
        for part in spread(fit_stack, self._stacks(problem, trials, screened), self.threads):
            results |= part
        return [results[place] for place in range(len(trials))]

    def _screen(self, problem: Problem, trials: Trials) -> list[Screened]:
        """Each trial's features. They are found on the device, unless it lacks the memory."""
        try:
            with arrays_on(self.device) as put:
                return self._screen_with(put, problem, trials)
        except MemoryError:
            if self.device == "cpu":
                raise
        progress.warn("The GPU has too little memory for the search, which goes on with the processor.")
        self._screens = {}
        return self._screen_with(np.asarray, problem, trials)

    def _screen_with(self, put: Put, problem: Problem, trials: Trials) -> list[Screened]:
        """Tuning comes back to its folds, so the latest screens are remembered."""
        resamples = {id(resample): resample for _, resample in trials}
        wanted: dict[int, list[Candidate]] = {key: [] for key in resamples}
        for candidate, resample in trials:
            wanted[id(resample)].append(candidate)
        results: dict[int, dict[Candidate, Screened]] = {}

        def screen(key: int) -> None:
            results[key] = {candidate: self._screens[key].result(candidate) for candidate in wanted[key]}

        for start in range(0, len(resamples), _SCREENED_TOGETHER):
            keys = list(resamples)[start : start + _SCREENED_TOGETHER]
            for key in keys:
                one = resamples[key]
                self._screens.setdefault(key, Screen(one.shuffled or problem, one, self.settings.screen, put))
            wide = [self._screens[key] for key in keys if any(map(self._screens[key].narrows, wanted[key]))]
            Screen.weigh_together(wide, self.cores)
            spread(screen, keys, self.cores)
            self._screens = dict([*self._screens.items()][-2 * self.settings.folds :])
        return [results[id(resample)][candidate] for candidate, resample in trials]

    def _stacks(self, problem: Problem, trials: Trials, screened: Sequence[Screened]) -> list[_Batch]:
        """The longest come first, and each kind is split to fit the memory and to occupy every thread."""
        alike: dict[tuple[Architecture, Schedule], list[int]] = {}
        for place, (candidate, _) in enumerate(trials):
            shape = candidates.architecture(self.settings, problem, candidate, screened[place])
            alike.setdefault((shape, candidates.schedule(self.settings, problem, candidate)), []).append(
                place
            )
        stacks = []
        for (shape, schedule), places in alike.items():
            most = stack_size(shape, schedule, len(problem.z), self.device, self.memory_mb / self.threads)
            count = min(self.threads * math.ceil(len(places) / (most * self.threads)), len(places))
            stacks += [_Batch(shape, schedule, part.tolist()) for part in np.array_split(places, count)]
        return sorted(stacks, key=lambda stack: -stack.schedule.steps)


class LearnedNetwork:
    """One trained network, as the Learned that tuning and fitting read."""

    def __init__(
        self, problem: Problem, screened: Screened, member: Member, model: Model, trained: Trained
    ) -> None:
        self.problem, self.features, self.model, self.trained = problem, screened.features, model, trained
        self.kept, self.member = screened.kept, member
        self.columns, self._own = model.inputs.columns, model.of_own_columns()
        gates, weights = self._own.gates(problem.reference)
        # A filler, or a feature that is constant in this resample, cannot have been chosen for anything.
        self.varies = np.bincount(model.inputs.gate_of, model.inputs.scale) > 0
        self.gates, self.weights = gates * self.varies, weights * self.varies
        finite = all(np.isfinite(part).all() for part in (model.params, self.gates, self.weights))
        self.failure = None if finite else "The training diverged. Lower model.learning_rate."

    def predict(self, rows: np.ndarray) -> np.ndarray:
        [prediction], y = self._predict(rows, self._own), self.problem.table.y
        train = thinned(self.member.train, 2048)
        levels = self.problem.outcome.levels(y, train, lambda: self._predict(train, self._own)[0])
        return prediction if levels is None else prediction + levels[rows]

    def _predict(self, rows: np.ndarray, *models: Model) -> list[np.ndarray]:
        """What each of some `models`, which read just this network's columns, predicts."""
        problem, table = self.problem, self.problem.table
        x, offset = problem.cells(rows, self.columns), self.member.offset
        offset = None if offset is None else offset[rows]
        if len(table.contexts) < len(rows):
            return [model.predict(x, table.contexts, offset, table.context_of[rows]) for model in models]
        return [model.predict(x, problem.z[rows], offset) for model in models]

    def effects(self) -> FitEffects:
        problem, inputs = self.problem, self.model.inputs
        x = problem.cells(np.concatenate(problem.context_samples), self.columns)
        counts = np.array([len(rows) for rows in problem.context_samples])
        each = self._own.slopes(x, problem.reference, np.arange(len(counts)).repeat(counts))
        slopes = np.add.reduceat(each, counts.cumsum() - counts) / counts[:, None, None].astype(np.float32)
        slopes *= inputs.scale > 0
        seen = standardised(x, inputs.centre, inputs.scale)
        sizes = [effect_sizes(one, seen, inputs.gate_of, len(self.features)) for one in slopes]
        return FitEffects(slopes, np.stack(sizes))

    def checks(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        problem, rows = self.problem, thinned(rows, 2048)
        noisy = replace(self._own, params=self.trained.noisy_params, hard=False)
        hard = self._own if self._own.hard else replace(self._own, hard=True)
        soft, zeroed = (problem.losses(rows, one).sum() for one in self._predict(rows, noisy, hard))
        earlier = replace(noisy, params=self.trained.earlier_params).gates(problem.reference)[0] > 0.5
        mu = noisy.gates(problem.reference)[0]

        def counts(*masks: np.ndarray) -> np.ndarray:
            return np.array([problem.weights @ mask[:, self.varies].sum(1) for mask in masks])

        return {
            "kept": np.array([self.kept]),
            "soft_and_zeroed_loss": np.array([soft, zeroed, len(rows)]),
            "moved_and_open": counts(earlier != (mu > 0.5), earlier | (mu > 0.5)),
            "undecided_and_ajar": counts(abs(mu - 0.5) < 0.25, mu > 0.25),
        }

    def to_arrays(self) -> dict[str, np.ndarray]:
        model = replace(self.model, y_centre=self.model.y_centre + self.problem.y_offset)
        own = model.of_own_columns()
        design = design_arrays(self.problem, self.columns, lambda rows: self._predict(rows, own)[0])
        return model_arrays(model) | design | {"features": self.features.astype(np.int32)}
