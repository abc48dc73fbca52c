"""c-STG as a learner: its default sizes, its tuning candidates, and resamples as members of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from cstg.config import ModelSettings, RunSettings
from cstg.errors import InputError
from cstg.model.inference import Model
from cstg.model.layout import Architecture
from cstg.model.records import Inputs, Member
from cstg.model.saving import model_arrays
from cstg.model.schedule import Schedule
from cstg.model.train import Trained, stack_size, train
from cstg.pipeline.learner import Effects, Learned, Recipe, T, effect_sizes
from cstg.pipeline.problem import Problem, Resample
from cstg.pipeline.scaling import learn_scaling, standardised, thinned
from cstg.pipeline.screening import features_kept, screen
from cstg.workers.threads import spread, usable_cores

_PATH = 0.002 * 2.0 ** np.arange(9)
_MLP = (32,)
_LONGER = 3
_VALIDATION_FOLDS = 7  # one of them stops the training


def resolve_device(name: str) -> str:
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if count else "cpu"
    if name != "cpu" and int(name.partition(":")[2] or 0) >= count:
        raise InputError(
            f'The device is "{name}", but torch {torch.__version__} finds {count} CUDA devices here. '
            "Use --device cpu, or a host with a GPU and a CUDA build of torch."
        )
    return name


class NetworkLearner:
    def __init__(self, settings: ModelSettings, run: RunSettings) -> None:
        self.settings = settings
        self.device = resolve_device(run.device)
        self.threads = (run.threads or usable_cores()) if self.device == "cpu" else 1
        self.memory_mb = run.memory_mb

    def candidates(self, problem: Problem, unexplained: float) -> list[Recipe]:
        given = self.settings
        penalties = (
            [float(f"{p * unexplained:.3g}") for p in _PATH] if given.penalty == "auto" else [given.penalty]
        )
        predictors = [(), _MLP] if given.hidden == "auto" else [tuple(given.hidden)]
        steps = 100 * round(10 * np.clip(np.sqrt(len(problem.z) / 2000), 1, 4))
        steps = steps if given.steps == "auto" else given.steps
        choices = [False, True] if given.pooled == "auto" else [given.pooled]
        return [
            Recipe(penalty, hidden, steps, pooled)
            for pooled in (choices if problem.z.shape[1] else [False])
            for hidden in predictors
            for penalty in penalties
            # A pooled MLP is tried only if an MLP wins.
            if not (pooled and len(choices) > 1 and hidden != predictors[0])
        ]

    def follow_ups(self, best: Recipe, skilled: bool, tried: Sequence[Recipe]) -> list[Recipe]:
        """Longer training, which also makes a longer warm-up; smaller penalties; and a pooled MLP."""
        assert best.penalty is not None and best.steps is not None
        # Without skill the choice so far says nothing, and what may yet be found is an interaction.
        model = best if skilled else max(tried, key=lambda one: len(one.hidden or ()))
        path = [one for one in tried if (one.hidden, one.pooled) == (model.hidden, model.pooled)]
        at = path.index(best) if skilled else len(path) // 2
        more = []
        if self.settings.steps == "auto":
            more += [replace(one, steps=_LONGER * best.steps) for one in path[max(at - 1, 0) : at + 2]]
        if self.settings.penalty == "auto" and skilled and at == 0:
            more += [replace(best, penalty=best.penalty / factor) for factor in (2, 4, 8)]
        if any(one.pooled for one in tried):
            more += [replace(one, pooled=True) for one in path[max(at - 2, 0) : at + 2]]
        return [one for one in more if one not in tried]

    def architecture(self, problem: Problem, recipe: Recipe) -> Architecture:
        given, inputs = self.settings, problem.z.shape[1]
        gates = features_kept(problem, given.screen)
        trunk = given.context_hidden
        if trunk == "auto":
            # One layer can tell levels apart. Following a curve or a map takes two.
            levels = len(problem.table.contexts)
            trunk = [16] if levels <= 8 or recipe.pooled else [32] if levels <= inputs else [32, 32]
        return Architecture(
            gates=gates,
            # Room for the widest features that a resample could keep.
            columns=int(np.sort(np.bincount(problem.feature_of))[-gates:].sum()),
            context_inputs=max(inputs, 1),
            classes=problem.classes,
            hidden=recipe.hidden or (),
            context_hidden=tuple(trunk),
            weighted=given.weighted and inputs > 0,
            intercept=given.context_intercept and inputs > 0,
            graded=not given.weighted and inputs > 0,
        )

    def schedule(self, problem: Problem, recipe: Recipe) -> Schedule:
        given, rows = self.settings, len(problem.z)
        assert recipe.steps is not None
        return Schedule(
            steps=recipe.steps,
            batch_size=(64 if rows < 10_000 else 128) if given.batch_size == "auto" else given.batch_size,
            learning_rate=given.learning_rate,
            warmup=given.warmup,
            refit=given.refit,
            weight_decay=0.3 * min(1, (1000 / rows) ** 0.5)
            if given.weight_decay == "auto"
            else given.weight_decay,
            early_stopping=given.early_stopping,
            pooled=bool(recipe.pooled),
        )

    def fit(
        self,
        problem: Problem,
        trials: Sequence[tuple[Recipe, Resample]],
        read: Callable[[Learned, Resample], T],
    ) -> list[T]:
        # Members of a stack may differ in penalty and rows, but not in shape or length.
        alike: dict[Recipe, list[int]] = {}
        for place, (recipe, _) in enumerate(trials):
            alike.setdefault(replace(recipe, penalty=None), []).append(place)
        stacks = []
        for recipe, places in sorted(alike.items(), key=lambda item: -(item[0].steps or 0)):
            shape, schedule = self.architecture(problem, recipe), self.schedule(problem, recipe)
            most = stack_size(shape, schedule, len(problem.z), self.device, self.memory_mb / self.threads)
            count = self.threads * -(-len(places) // (most * self.threads))
            stacks += [(shape, schedule, part) for part in np.array_split(places, count) if len(part)]
        # Tuning tries many recipes on each fold, which is screened and scaled only once.
        learned: dict[tuple[int, ...], tuple[np.ndarray, Inputs]] = {}

        def fit_stack(stack: tuple[Architecture, Schedule, np.ndarray]) -> list[tuple[int, T]]:
            shape, schedule, places = stack
            members = []
            for recipe, resample in (trials[place] for place in places):
                if resample.seed not in learned:
                    learned[resample.seed] = learn_inputs(problem, resample, shape)
                members.append(make_member(problem, recipe, resample, learned[resample.seed][1], schedule))
            results = []
            trained = train(shape, problem.table, members, schedule, self.device)
            for place, member, one in zip(places, members, trained, strict=True):
                model = Model(
                    shape, one.params, member.inputs, member.y_centre, member.y_scale, schedule.refit > 0
                )
                fit = LearnedNetwork(problem, learned[member.seed][0], model, one)
                results.append((int(place), read(fit, trials[place][1])))
            return results

        done = dict(pair for part in spread(fit_stack, stacks, self.threads) for pair in part)
        return [done[place] for place in range(len(trials))]


def learn_inputs(problem: Problem, resample: Resample, shape: Architecture) -> tuple[np.ndarray, Inputs]:
    rows = problem.distinct_rows(resample)
    features = screen(problem, rows, shape.gates)
    columns = np.flatnonzero(np.isin(problem.feature_of, features)).astype(np.int32)
    gate_of = np.searchsorted(features, problem.feature_of[columns]).astype(np.int32)
    x, rows = problem.table.x, thinned(rows)
    values = x[rows] if len(columns) == x.shape[1] else x[np.ix_(rows, columns)]
    parts = columns, gate_of, *learn_scaling(values, gate_of)
    filler = shape.columns - len(columns)
    return features, Inputs(*(np.pad(part, (0, filler)) if filler else part for part in parts))


def make_member(
    problem: Problem, recipe: Recipe, resample: Resample, inputs: Inputs, schedule: Schedule
) -> Member:
    counts, validation = resample.counts, np.zeros(0, np.int32)
    if schedule.early_stopping and np.count_nonzero(counts) >= 2 * _VALIDATION_FOLDS:
        # Whole units go aside, so that no copy of a validation row is trained on.
        aside = (
            problem.units.folds(np.random.default_rng((*resample.seed, 1)), _VALIDATION_FOLDS, counts > 0)
            == 0
        )
        counts, validation = counts * ~aside, thinned(problem.units.rows(counts * aside), 2048)
    rows = problem.units.rows(counts)
    y = problem.table.y[thinned(rows)].astype(float)
    centre, scale = (0.0, 1.0) if problem.classes else (float(y.mean()), 1 / (float(y.std()) or 1))
    return Member(resample.seed, recipe.penalty or 0.0, rows, validation, inputs, centre, scale)


class LearnedNetwork:
    def __init__(self, problem: Problem, features: np.ndarray, model: Model, trained: Trained) -> None:
        self.problem, self.features, self.model, self.trained = problem, features, model, trained
        self.columns = model.inputs.columns
        self.gates, self.weights = model.gates(problem.reference)
        # A feature that is constant in this resample cannot have been chosen for anything.
        self.gates = self.gates * (np.bincount(model.inputs.gate_of, model.inputs.scale) > 0)
        finite = all(np.isfinite(part).all() for part in (model.params, self.gates, self.weights))
        self.failure = None if finite else "The training diverged. Lower model.learning_rate."

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self._predict(self.model, rows)

    def _predict(self, model: Model, rows: np.ndarray) -> np.ndarray:
        x, z = self.problem.table.x, self.problem.z
        return np.concatenate(
            [model.predict(x[part], z[part]) for part in np.array_split(rows, 1 + len(rows) // 2048)]
        )

    def effects(self) -> Effects:
        problem, inputs = self.problem, self.model.inputs
        # A context that the user gave may have no rows near it; then any rows will do.
        samples = [thinned(rows if len(rows) else problem.scored, 96) for rows in problem.context_rows]
        x, counts = problem.table.x[np.concatenate(samples)], [len(rows) for rows in samples]
        each = self.model.slopes(x, np.repeat(problem.reference, counts, axis=0))
        slopes = np.stack([part.mean(0) for part in np.split(each, np.cumsum(counts)[:-1])])
        slopes *= inputs.scale > 0
        seen = standardised(x[:, inputs.columns], inputs.centre, inputs.scale)
        sizes = [effect_sizes(one, seen, inputs.gate_of, len(self.features)) for one in slopes]
        return Effects(slopes, np.stack(sizes))

    def checks(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        problem, rows = self.problem, thinned(rows, 2048)
        noisy = replace(self.model, params=self.trained.noisy_params, hard=False)
        soft, zeroed = (
            problem.losses(rows, self._predict(model, rows)).sum()
            for model in (noisy, replace(self.model, hard=True))
        )
        earlier = replace(noisy, params=self.trained.earlier_params).gates(problem.reference)[0] > 0.5
        mu = noisy.gates(problem.reference)[0]

        def counts(*masks: np.ndarray) -> np.ndarray:
            return np.array([problem.weights @ mask.sum(1) for mask in masks])

        return {
            "soft_and_zeroed_loss": np.array([soft, zeroed, len(rows)]),
            "moved_and_open": counts(earlier != (mu > 0.5), earlier | (mu > 0.5)),
            "undecided_and_ajar": counts(abs(mu - 0.5) < 0.25, mu > 0.25),
        }

    def to_arrays(self) -> dict[str, np.ndarray]:
        model = replace(self.model, y_centre=self.model.y_centre + self.problem.y_offset)
        return model_arrays(model) | {"features": self.features.astype(np.int32)}
