"""Our trainer against a plain PyTorch loop that trains the same model one resample at a time.

    python benchmarks/speed.py [--data FOLDER] [--device cuda] [--only reference heart ...]

Both sides get the same resamples, network, schedule, steps and batch size. The plain loop is timed on the
first few resamples, since each costs the same; stability and score are compared on those same resamples.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from measuring import peak_memory
from plain_loop import train_plainly

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate
from cstg.model.engines import engine_for, stack_size
from cstg.model.inference import Model
from cstg.model.pruning import WIDE
from cstg.model.train import train
from cstg.pipeline.loading import load_inputs
from cstg.selection import candidates
from cstg.selection.fitting import draw
from cstg.selection.jobs import Job
from cstg.selection.learner import Candidate
from cstg.selection.members import Screen, make_member
from cstg.selection.problem import problem_of
from cstg.workers.memory import memory_budget
from cstg.workers.threads import spread, usable_cores

SLOPES = [[1, 1, 0, 0], [1, 0.5, 0, 0], [0, 0, 1, 1], [0, 0, 0.5, 1]]
TARGETS = {"reference": 30, "heart": 20, "wide": 20, "tall": 8}


def workload(name, data):
    """The table, its settings, the penalty, and how many resamples the plain loop trains."""
    simulated = {"target": "y", "context": ["z"]}
    if name == "reference":
        return simulate.xor2(0, noise=0.5), simulated, 0.05, 20
    if name == "heart":
        settings = {"data": [data / "heart/heart.csv"], "target": "disease", "context": ["age", "sex"]}
        return None, settings, 0.05, 20
    if name == "wide":
        # Screening is off here. Without it, 200 rows can only teach a signal that many columns share.
        table = simulate.linear(0, SLOPES[::2], rows=200, features=5000)
        table.iloc[:, 4:54] += table[["y"]].to_numpy()
        return table, simulated, 0.003, 6
    return simulate.linear(0, SLOPES, rows=200_000, features=100), simulated, 0.05, 10


def product_rate(device):
    """Floating-point operations a second in large float32 products, by the faster of torch and NumPy."""
    size = 1024 if device == "cpu" else 8192
    a = torch.randn(size, size, device=device)
    products = [lambda: (a @ a).sum().item()] + [lambda: a.numpy() @ a.numpy()] * (device == "cpu")
    return max(2 * size**3 / timed(product)[0] for product in products for _ in range(8))


def operations(shape, table, batch_size):
    """In one step's products, forward and backward, with the hypernetwork once for each distinct context."""
    shares = np.bincount(table.context_of) / len(table.context_of)
    contexts = (1 - (1 - shares) ** batch_size).sum()
    rows = {"hidden": batch_size, "output": batch_size}
    return sum(6 * layer.inputs * layer.outputs * rows.get(layer.role, contexts) for layer in shape.layers)


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def quality(problem, shape, members, resamples, params):
    Z, scores = [], []
    for member, resample, flat in zip(members, resamples, params, strict=True):
        model, rows = (
            Model(shape, flat, member.inputs, member.y_centre, member.y_scale, True),
            resample.held_out,
        )
        prediction = model.predict(problem.table.x[rows], problem.z[rows])
        Z.append(model.gates(problem.reference)[0] > 0.5)
        if problem.classes:
            scores.append(np.mean(prediction.argmax(1) == problem.table.y[rows]))
        else:
            scores.append(1 - problem.losses(rows, prediction).mean() / problem.table.y[rows].var())
    estimate = cstg.stability(np.array(Z), weights=problem.weights).estimate
    return f"stability {'undefined' if estimate is None else f'{estimate:.2f}'}, score {np.mean(scores):.3f}"


def compare(name, arguments, rate):
    frame, settings, penalty, few = workload(name, arguments.data)
    model = {"context_hidden": [16], "batch_size": 64, "screen": 10**6}
    config = AuditConfig.parse(settings | {"model": model, "device": arguments.device})
    dataset = load_inputs(config, frame).dataset
    problem, device = problem_of(dataset), arguments.device
    candidate = Candidate(penalty, (32,), arguments.steps, False)
    resamples = [draw(problem, config, Job("resample", i)) for i in range(arguments.resamples)]
    screened = [Screen(problem, resample, config.model.screen).result(candidate) for resample in resamples]
    shape = candidates.architecture(config.model, problem, candidate, screened[0])
    schedule = candidates.schedule(config.model, problem, candidate)
    members = [
        make_member(problem, candidate, *pair, False) for pair in zip(resamples, screened, strict=True)
    ]
    size = stack_size(shape, schedule, len(problem.z), device, memory_budget(device, config.memory_mb))
    few = min(few, len(members))
    stacks = [members[start : start + size] for start in range(0, len(members), size)]

    def ours(threads, stacks=stacks):
        parts = spread(lambda stack: train(shape, problem.table, stack, schedule, device), stacks, threads)
        return [one.params for part in parts for one in part]

    def plain(members):
        return [train_plainly(shape, problem.table, member, schedule, device) for member in members]

    ours(1, stacks[:1]), plain(members[:1])  # compile and warm both sides
    (our_time, our_params), our_memory = peak_memory(lambda: timed(lambda: ours(1)), device)
    (plain_time, plain_params), plain_memory = peak_memory(
        lambda: timed(lambda: plain(members[:few])), device
    )
    our_step, plain_step = our_time / len(members) / schedule.steps, plain_time / few / schedule.steps
    share = operations(shape, problem.table, schedule.batch_size) / our_step / rate
    print(f"{name}: {len(problem.z):,} x {problem.features:,}, M = {len(members)}")
    of_rate = "" if shape.gates > WIDE else f", {share:.0%} of the product rate"  # pruning skips products
    print(f"  {plain_step / our_step:.1f}x the plain loop (target {TARGETS[name]}x){of_rate}")
    for side, step, memory, params in (
        ("ours ", our_step, our_memory, our_params),
        ("plain", plain_step, plain_memory, plain_params),
    ):
        figures = quality(problem, shape, members[:few], resamples[:few], params[:few])
        print(
            f"  {side} {step * 1e6:8.1f} µs a step, peak +{memory:.0f} MiB, {figures} (first {few} resamples)"
        )
    if device == "cpu" and usable_cores() > 1:
        # Short runs are repeated, in turns, so that a hiccup of the machine does not decide the ratio.
        rounds = [(timed(lambda: ours(1))[0], timed(lambda: ours(2))[0]) for _ in range(5 * (our_time < 5))]
        ratio = np.median([one / two for one, two in rounds or [(our_time, timed(lambda: ours(2))[0])]])
        print(f"  two cores: {ratio:.2f}x one core (target 1.6x)")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of real data; heart is skipped without it")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--resamples", type=int, default=100)
    parser.add_argument("--steps", type=int, default=1000)
    arguments = parser.parse_args()

    def run(_):
        rate = product_rate(arguments.device)
        print(
            f"{engine_for(arguments.device).__name__} on {arguments.device}; products {rate / 1e9:.0f} GFLOP/s"
        )
        for name in arguments.only:
            if name != "heart" or arguments.data:
                compare(name, arguments, rate)

    spread(run, [None], 1)  # holds every library to one thread


if __name__ == "__main__":
    main()
