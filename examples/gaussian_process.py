"""Measure a star's rotation with a Gaussian process.

Spots come and go as the star turns, so its brightness is almost periodic. The hyperparameters of
a kernel that says so are fitted by maximum likelihood, differentiating through a Cholesky factor.
"""

import numpy as np
import plumbing
from scipy.linalg import solve_triangular

import s2sad

DAYS = 100
TRUTH = {"amplitude": 1.0, "period": 9.0, "spot_lifetime": 35.0, "smoothness": 0.8, "noise": 0.15}
GUESS = {"amplitude": 0.5, "period": 10.5, "spot_lifetime": 6.0, "smoothness": 1.5, "noise": 0.6}


def kernel(star, times, other_times):
    lag = times[:, None] - other_times
    rotation = np.sin(np.pi * lag / star["period"]) / star["smoothness"]
    ageing = lag / star["spot_lifetime"]
    return star["amplitude"] ** 2 * np.exp(-2 * rotation**2 - 0.5 * ageing**2)


def covariance(star, times):
    return kernel(star, times, times) + star["noise"] ** 2 * np.eye(len(times))


def negative_log_likelihood(logarithms, times, brightness):
    """Per observation, and without its constant. Logarithms keep the hyperparameters positive."""
    star = {name: np.exp(value) for name, value in logarithms.items()}
    lower = np.linalg.cholesky(covariance(star, times))
    whitened = solve_triangular(lower, brightness, lower=True)
    return np.mean(0.5 * whitened**2 + np.log(np.diag(lower)))


def posterior(star, times, brightness, new_times):
    """The mean and standard deviation of the star's true brightness at the new times."""
    cross = kernel(star, times, new_times)
    gain = np.linalg.solve(covariance(star, times), cross)
    return brightness @ gain, np.sqrt(star["amplitude"] ** 2 - np.sum(cross * gain, axis=0))


def observe(count):
    """Times and brightnesses, and which of them were seen rather than lost to cloud."""
    rng = np.random.default_rng(1)
    times = np.sort(rng.uniform(0, DAYS, count))
    brightness = np.linalg.cholesky(covariance(TRUTH, times)) @ rng.standard_normal(count)
    return times, brightness, (times < 0.45 * DAYS) | (times > 0.65 * DAYS)


def plot(times, brightness, seen, fitted, losses):
    fits = {"With the first guess": GUESS, "With the fitted hyperparameters": fitted}
    layout = [[title, title, title, "loss"] for title in fits]
    figure, axes = plumbing.panels(layout, "A Gaussian process for a spotted star", (13, 7))
    days = np.linspace(0, DAYS, 600)
    for title, star in fits.items():
        mean, deviation = posterior(star, times[seen], brightness[seen], days)
        panel = axes[title]
        panel.plot(days, mean, label="prediction, with two standard deviations")
        panel.fill_between(days, mean - 2 * deviation, mean + 2 * deviation, alpha=0.25)
        panel.plot(times[seen], brightness[seen], "k.", markersize=3, label="observed")
        panel.plot(times[~seen], brightness[~seen], "C3.", markersize=4, label="hidden by cloud")
        panel.set(title=title, xlabel="day", ylabel="brightness", xlim=(0, DAYS))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    plumbing.show_losses(axes["loss"], losses, "linear")
    return figure


def main():
    options = plumbing.parse_options(
        __doc__, picture="gaussian_process.png", steps=30, size=500, size_means="observations"
    )
    times, brightness, seen = observe(options.size)
    with plumbing.array_library(options.device) as xp:
        data = xp.asarray(times[seen]), xp.asarray(brightness[seen])
        value_and_grad = s2sad.value_and_grad(negative_log_likelihood, jit=options.jit)
        start = {name: np.log(value) for name, value in GUESS.items()}
        best, losses = plumbing.lbfgs(value_and_grad, start, *data, steps=options.steps)

    fitted = {name: np.exp(value) for name, value in best.items()}
    print(f"\n{'':14}{'guess':>8}{'fitted':>8}{'true':>8}")
    for name in fitted:
        print(f"{name:14}{GUESS[name]:8.2f}{fitted[name]:8.2f}{TRUTH[name]:8.2f}")
    plumbing.save(plot(times, brightness, seen, fitted, losses), options.output)


if __name__ == "__main__":
    main()
