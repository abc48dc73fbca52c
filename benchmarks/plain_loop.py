"""c-STG as one would write it for a single model: nn.Modules, autograd and fused AdamW."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from cstg.model.engine import BETA1, BETA2, draws
from cstg.model.layout import SIGMA
from cstg.model.records import CLIP


class PlainNetwork(nn.Module):
    """One trunk layer and one predictor layer, with both heads: the shape that the benchmark times."""

    def __init__(self, shape, flat, gate_of):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(layer.inputs, layer.outputs) for layer in shape.layers)
        for layer, (matrix, bias) in zip(self.layers, shape.unpack(flat), strict=True):
            layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
        self.trunk, self.gate, self.weight, self.intercept, self.hidden, self.output = self.layers
        self.register_buffer("gate_of", gate_of if shape.columns > shape.gates else None)

    def forward(self, x, z, hard):
        trunk = self.trunk(z).relu()
        mu = self.gate(trunk).sigmoid()
        gate = mu > 0.5 if hard else (mu + SIGMA * torch.randn_like(mu)).clamp(0, 1)
        factor = gate * self.weight(trunk)
        factor = factor if self.gate_of is None else factor[:, self.gate_of]
        return (self.output(self.hidden(x * factor).relu()) + self.intercept(trunk))[:, 0], mu


def train_plainly(shape, table, member, schedule, device):
    """Returns the parameters in the trainer's layout, so that one piece of code judges both sides."""
    torch.manual_seed(member.seed[1])
    flat, inputs = shape.initial(np.random.default_rng(member.seed)), member.inputs
    network = PlainNetwork(shape, flat, torch.tensor(inputs.gate_of).long()).to(device)
    # Only the rows that the steps will touch are scaled, which spares a tall table a full copy.
    bits = np.concatenate([draws([member.key], stage)[:, 0] for stage in schedule.stages(shape)])
    drawn = member.train[(bits >> 32) * len(member.train) >> 32]
    rows, batches = np.unique(drawn, return_inverse=True)
    x = np.nan_to_num((table.x[rows] - inputs.centre) * inputs.scale).clip(-CLIP, CLIP)
    y = (table.y[rows] - member.y_centre) * member.y_scale
    x, y, z = (torch.from_numpy(part).to(device) for part in (x, y, table.contexts[table.context_of[rows]]))
    batches = iter(torch.from_numpy(batches.reshape(drawn.shape)).to(device))
    criterion = F.binary_cross_entropy_with_logits if shape.classes else F.mse_loss
    for stage in schedule.stages(shape):
        by_decay = {0.0: []}
        for layer, rate, decay in zip(network.layers, stage.rates, stage.decays, strict=True):
            layer.requires_grad_(bool(rate))
            if rate:
                by_decay[0.0].append(layer.bias)
                by_decay.setdefault(float(decay), []).append(layer.weight)
        groups = [{"params": params, "weight_decay": decay} for decay, params in by_decay.items()]
        optimiser = torch.optim.AdamW(groups, betas=(BETA1, BETA2), fused=True)
        for (rate, _, _, share), batch in zip(stage.plan.tolist(), batches, strict=False):
            for group in optimiser.param_groups:
                group["lr"] = rate
            output, mu = network(x[batch], z[batch], stage.hard)
            loss = criterion(output, y[batch])
            if not stage.hard:
                loss = loss + share * member.penalty * torch.special.ndtr(mu / SIGMA).sum(1).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    for layer, (matrix, bias) in zip(network.layers, shape.unpack(flat), strict=True):
        matrix[:], bias[:] = layer.weight.detach().cpu().numpy().T, layer.bias.detach().cpu().numpy()
    return flat
