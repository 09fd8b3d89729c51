"""Train a PyTorch network to aim, through a flight simulator written in NumPy.

The network turns a target into a launch velocity. `s2sad.to_torch` makes the simulator a layer, so
the miss is propagated back through every step of the flight.
"""

import numpy as np
import plumbing
import torch

import s2sad

GRAVITY, DRAG, WIND = 9.81, 0.02, np.array([-6.0, 0.0])
STEPS, STEP = 60, 0.05


def fly(launch):
    """The path of each ball, of shape (time, ball, 2)."""
    path = np.zeros((STEPS + 1, *launch.shape))
    velocity = launch.copy()
    for t in range(STEPS):
        airspeed = velocity - WIND
        velocity -= STEP * DRAG * np.linalg.norm(airspeed, axis=1, keepdims=True) * airspeed
        velocity[:, 1] -= STEP * GRAVITY
        path[t + 1] = path[t] + STEP * velocity
    return path


def random_targets(count):
    return torch.rand(count, 2) * torch.tensor([30.0, 12.0]) + torch.tensor([10.0, 0.0])


def plot(targets, paths, losses):
    figure, axes = plumbing.panels([["paths", "paths", "loss"]], "Learning to aim", (12, 4.6))
    axes["paths"].plot(paths[..., 0], paths[..., 1])
    axes["paths"].plot(*targets.T, "k+", markersize=12)
    axes["paths"].set(title="Throws at new targets, into the wind", xlabel="m", aspect="equal")
    plumbing.show_losses(axes["loss"], losses)
    return figure


def main():
    options = plumbing.parse_options(
        __doc__,
        picture="torch_layer.png",
        steps=400,
        size=64,
        size_means="targets in a batch",
        has_device=False,
    )
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    network = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, options.steps)

    layer = s2sad.to_torch(fly, jit=options.jit)

    def throw(targets):
        return layer(20 * network(targets / 20 - 1))

    progress = plumbing.Progress(options.steps)
    for _ in range(options.steps):
        targets = random_targets(options.size)
        loss = (throw(targets)[-1] - targets).square().sum(dim=1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress.record(loss.item())

    targets = random_targets(8)
    paths = throw(targets).detach()
    print(f"New targets are missed by at most {(paths[-1] - targets).norm(dim=1).max():.2f} m.")
    plumbing.save(plot(targets.numpy(), paths.numpy(), progress.losses), options.output)


if __name__ == "__main__":
    main()
