"""The paper's four neural baselines, as torch modules with one interface.

All read features x (rows, columns) and an encoded context z (rows, q), which is free to every method. A categorical
feature has several columns and is selected whole. The target is a standardised number, or 0 or 1.

CEN's network is that of contextualized-ml. The other three are written from their papers: the contextual lasso is
published in Julia, AFS has no package on PyPI, and the `invase` package is another algorithm, which explains a
given model.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn


@dataclass(frozen=True)
class Task:
    """Training rows, each column's feature, the most steps, and the hidden layers of a network that reads x."""

    x: torch.Tensor
    z: torch.Tensor
    y: torch.Tensor
    feature_of: torch.Tensor
    classify: bool
    steps: int
    hidden: tuple = (64, 64)

    @property
    def features(self):
        return int(self.feature_of.max()) + 1

    def losses(self, output, y):
        if self.classify:
            return F.binary_cross_entropy_with_logits(output, y, reduction="none")
        return (output - y).square()


def mlp(*widths):
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Baseline(nn.Module):
    """`forward(x, z)` gives values or logits (rows,), and a bool selection (rows, features)."""

    SETTINGS = WIDE_SETTINGS = ()  # the values of its one hyperparameter that tuning tries
    LEARNING_RATE = 0.003

    def __init__(self, task, setting):
        super().__init__()
        self.task, self.setting = task, setting
        self.columns, self.contexts, self.features = task.x.shape[1], task.z.shape[1], task.features
        self.batch_size = 128 if len(task.y) < 10_000 else 256

    def loss(self, progress):
        """The objective on a fresh minibatch, when this share of the training is done."""
        raise NotImplementedError

    def batch(self):
        rows = torch.randint(len(self.task.y), (self.batch_size,))
        return self.task.x[rows], self.task.z[rows], self.task.y[rows]

    def largest_by_feature(self, coefficients):
        """(rows, columns) -> (rows, features) the largest size among each feature's coefficients."""
        sizes = coefficients.new_zeros(len(coefficients), self.features)
        return sizes.scatter_reduce(
            1, self.task.feature_of.expand_as(coefficients), coefficients.abs(), "amax"
        )


class CEN(Baseline):
    """Al-Shedivat, Dubey and Xing (2020): the context mixes 16 linear models. The setting is an L1 penalty.

    No coefficient is ever 0, so a feature counts as selected if it has a tenth of the size of the row's largest.
    """

    SETTINGS, WIDE_SETTINGS = (0, 0.003, 0.03), (1e-4, 1e-3)
    LEARNING_RATE = 0.02

    def __init__(self, task, setting):
        from contextualized.regression.metamodels import SubtypeMetamodel

        super().__init__(task, setting)
        encoder = {"width": 32, "layers": 2, "link_fn": nn.Softmax(1)}
        self.mixture = SubtypeMetamodel(
            self.contexts, self.columns, 1, num_archetypes=16, encoder_kwargs=encoder
        )

    def linear_model(self, x, z):
        slopes, intercept = self.mixture(z)
        return (slopes[:, 0] * x).sum(1) + intercept.ravel(), slopes[:, 0]

    def loss(self, progress):
        x, z, y = self.batch()
        output, slopes = self.linear_model(x, z)
        return self.task.losses(output, y).mean() + self.setting * slopes.abs().sum(1).mean()

    def forward(self, x, z):
        output, slopes = self.linear_model(x, z)
        sizes = self.largest_by_feature(slopes)
        return output, sizes > 0.1 * sizes.amax(1, keepdim=True)


def l1_threshold(sizes, radius):
    """What soft thresholding must take from `sizes` (rows, columns), for a row's mean sum to be at most `radius`.

    Michelot's iteration finds the entries that stay above 0, and the gradient flows through those.
    """
    total = radius * len(sizes)
    with torch.no_grad():
        threshold, kept = 0.0, sizes.ravel()
        while (larger := float((kept.sum() - total) / len(kept))) > threshold:
            threshold, kept = larger, kept[kept > larger]
        active = sizes >= kept.min()
    return (((sizes * active).sum() - total) / active.sum()).clamp(min=0)


class ContextualLasso(Baseline):
    """Thompson, Dezfouli and Kohn (2023): a network gives the slopes, which are projected onto an L1 ball.

    The setting is the ball's radius, as a mean over the rows. It is reached from a wide ball, as on their path, and
    is doubled for logits. New rows get the threshold of the training rows.
    """

    SETTINGS, WIDE_SETTINGS = (0.5, 1, 2), (5, 15)
    LEARNING_RATE = 0.01

    def __init__(self, task, setting):
        super().__init__(task, setting)
        self.network = mlp(self.contexts, 32, 32, self.columns + 1)
        self.radius = self.final_radius = setting * (2 if task.classify else 1)

    def linear_model(self, x, dense, threshold):
        slopes = dense[:, 1:].sign() * (dense[:, 1:].abs() - threshold).relu()
        return (slopes * x).sum(1) + dense[:, 0], slopes

    def loss(self, progress):
        x, z, y = self.batch()
        self.radius = self.final_radius * 4 ** max(1 - 4 * progress, 0)
        dense = self.network(z)
        output, _ = self.linear_model(x, dense, l1_threshold(dense[:, 1:].abs(), self.radius))
        return self.task.losses(output, y).mean()

    def forward(self, x, z):
        seen = self.network(self.task.z[:: 1 + len(self.task.z) // 2000])
        output, slopes = self.linear_model(x, self.network(z), l1_threshold(seen[:, 1:].abs(), self.radius))
        return output, self.largest_by_feature(slopes) > 0


class INVASE(Baseline):
    """Yoon, Jordon and van der Schaar (2019): a selector learns each row's mask by policy gradient.

    Its reward is the loss of a network on the whole row, less that of a predictor on the masked row. The setting is
    the price of a feature, which rises over the first third of the training.
    """

    SETTINGS, WIDE_SETTINGS = (0.001, 0.005, 0.02), (1e-5, 1e-4)

    def __init__(self, task, setting):
        super().__init__(task, setting)
        inputs = self.columns + self.contexts
        self.selector = mlp(inputs, *task.hidden, self.features)
        self.predictor, self.reference = mlp(inputs, *task.hidden, 1), mlp(inputs, *task.hidden, 1)

    def predict(self, x, z, mask):
        return self.predictor(torch.cat([x * mask[:, self.task.feature_of], z], 1))[:, 0]

    def loss(self, progress):
        x, z, y = self.batch()
        whole = torch.cat([x, z], 1)
        logits = 5 * torch.tanh(self.selector(whole) / 5)  # a certain choice could never be undone
        mask = torch.bernoulli(logits.detach().sigmoid())
        masked_loss = self.task.losses(self.predict(x, z, mask), y)
        whole_loss = self.task.losses(self.reference(whole)[:, 0], y)
        reward = (whole_loss - masked_loss).detach()
        surprise = F.binary_cross_entropy_with_logits(logits, mask, reduction="none").sum(1)
        price = self.setting * min(3 * progress, 1) * logits.sigmoid().sum(1)
        return (masked_loss + whole_loss + (reward - reward.mean()) * surprise + price).mean()

    def forward(self, x, z):
        mask = self.selector(torch.cat([x, z], 1)) > 0
        return self.predict(x, z, mask), mask


class AFS(Baseline):
    """Covert et al. (2023): a policy reveals a row's features one at a time, greedily. The setting is how many.

    The predictor first learns on random masks. Then both learn through a concrete sample of the next feature, as its
    temperature falls. So that a step costs the same for any setting, it moves some of a pool of unfinished rows on
    by one feature, where the paper takes each minibatch from no features to all.
    """

    SETTINGS, WIDE_SETTINGS = (2, 4, 8), (16, 48)
    POOL, PRETRAINING = 2048, 0.25

    def __init__(self, task, setting):
        super().__init__(task, setting)
        inputs = self.columns + self.features + self.contexts
        self.policy, self.predictor = mlp(inputs, *task.hidden, self.features), mlp(inputs, *task.hidden, 1)
        self.rows = torch.randint(len(task.y), (self.POOL,))
        self.masks = self.random_masks(self.POOL, setting / self.features)

    def random_masks(self, rows, largest_share):
        return (torch.rand(rows, self.features) < largest_share * torch.rand(rows, 1)).float()

    def view(self, x, z, mask):
        return torch.cat([x * mask[:, self.task.feature_of], mask, z], 1)

    def loss(self, progress):
        if progress < self.PRETRAINING:
            x, z, y = self.batch()
            mask = self.random_masks(len(x), 1)
        else:
            places = torch.randperm(self.POOL)[: self.batch_size]
            rows, known = self.rows[places], self.masks[places]
            x, z, y = self.task.x[rows], self.task.z[rows], self.task.y[rows]
            logits = self.policy(self.view(x, z, known)) - 1e6 * known
            temperature = 0.1 ** ((progress - self.PRETRAINING) / (1 - self.PRETRAINING))
            noisy = logits - (-torch.rand_like(logits).log()).log().clamp(max=10)
            mask = known + (noisy / temperature).softmax(1)
            self.advance(places, known.scatter(1, noisy.argmax(1, keepdim=True), 1))
        return self.task.losses(self.predictor(self.view(x, z, mask))[:, 0], y).mean()

    def advance(self, places, masks):
        """Store the pool's new masks, and put fresh rows in the places of those that are complete."""
        done = masks.sum(1) >= self.setting
        self.masks[places] = masks * ~done[:, None]
        self.rows[places[done]] = torch.randint(len(self.task.y), (int(done.sum()),))

    def forward(self, x, z):
        mask = x.new_zeros(len(x), self.features)
        for _ in range(self.setting):
            logits = self.policy(self.view(x, z, mask)) - 1e6 * mask
            mask.scatter_(1, logits.argmax(1, keepdim=True), 1)
        return self.predictor(self.view(x, z, mask))[:, 0], mask > 0
