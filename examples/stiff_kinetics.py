"""Fit the rate constants of a stiff reaction, and show how well the data pin the curves down.

Robertson's three reactions have rates nine orders of magnitude apart. SciPy solves and fits as
usual, and s2sad supplies the Jacobians: of the residuals for the fit, of the curves for the band.
"""

import numpy as np
import plumbing
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

import s2sad

TRUTH = np.array([0.04, 3e7, 1e4])
GUESS = np.array([0.2, 4e6, 4e4])
SPECIES = ["A", "B, times 10,000", "C"]
UNITS = np.array([[1], [1e4], [1]])
NOISE = 0.04
LAST_TIME = 1e5


def reactions(t, amounts, rates):
    a, b, c = amounts
    decay, pairing, recovery = rates[0] * a, rates[1] * b * b, rates[2] * b * c
    return [recovery - decay, decay - pairing - recovery, pairing]


def curves(log_rates, times):
    """Logarithms keep the rates positive."""
    span, options = (0, LAST_TIME), {"rtol": 1e-6, "atol": 1e-10}
    run = solve_ivp(reactions, span, [1, 0, 0], "BDF", times, args=[np.exp(log_rates)], **options)
    return UNITS * run.y


def residuals(log_rates, times, measured):
    return (curves(log_rates, times) - measured).ravel() / NOISE


def fit(times, measured, steps, jit):
    """The fitted logarithms, their covariance, and the loss at each step."""
    progress, jacobian = plumbing.Progress(steps), s2sad.jacobian(residuals, jit=jit)

    def slopes(log_rates, *data):
        progress.record(np.mean(residuals(log_rates, *data) ** 2))
        return jacobian(log_rates, *data)

    found = least_squares(residuals, np.log(GUESS), slopes, max_nfev=steps, args=(times, measured))
    return found.x, np.linalg.inv(found.jac.T @ found.jac), progress.losses


def plot(times, measured, log_rates, covariance, losses):
    figure, axes = plumbing.panels([[*SPECIES, "loss"]], "A fit of stiff kinetics", (14, 4.5))
    grid = np.geomspace(1e-4, LAST_TIME, 120)
    fitted, slopes = curves(log_rates, grid), s2sad.jacobian(curves)(log_rates, grid)
    band = 2 * np.sqrt(np.sum(slopes @ covariance * slopes, axis=-1))
    guessed = curves(np.log(GUESS), grid)
    for row, name in enumerate(SPECIES):
        panel, low, high = axes[name], fitted[row] - band[row], fitted[row] + band[row]
        panel.plot(grid, fitted[row], label="fit, with two standard deviations")
        panel.fill_between(grid, low, high, alpha=0.3)
        panel.plot(grid, guessed[row], "C1--", label="first guess")
        panel.plot(times, measured[row], "k.", label="measured")
        panel.set(title=name, xlabel="seconds", xscale="log")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    plumbing.show_losses(axes["loss"], losses)
    return figure


def main():
    options = plumbing.parse_options(
        __doc__,
        picture="stiff_kinetics.png",
        steps=20,
        size=16,
        size_means="times of measurement",
        has_device=False,
    )
    times = np.geomspace(1e-3, LAST_TIME, options.size)
    noise = NOISE * np.random.default_rng(0).standard_normal((3, options.size))
    measured = curves(np.log(TRUTH), times) + noise
    log_rates, covariance, losses = fit(times, measured, options.steps, options.jit)

    print(f"\n{'guess':>10}{'fitted':>10}{'true':>10}{'error':>8}")
    for row in zip(GUESS, np.exp(log_rates), TRUTH, np.sqrt(np.diag(covariance)), strict=True):
        print("{:10.3g}{:10.3g}{:10.3g}{:8.0%}".format(*row))
    plumbing.save(plot(times, measured, log_rates, covariance, losses), options.output)


if __name__ == "__main__":
    main()
