"""Sample the posterior of a drug's kinetics with NumPyro's NUTS, through NumPy and SciPy code.

A patient takes a tablet every eight hours, and blood samples are drawn. `s2sad.to_jax` hands the
model to the sampler as it is: with its matrix exponential, its loop and its writes.
"""

import jax
import numpy as np
import numpyro
import plumbing
from numpyro.distributions import LogNormal, Normal
from numpyro.infer import MCMC, NUTS
from scipy.linalg import expm

import s2sad

HOURS, DOSE, DOSE_INTERVAL, NOISE = 24, 100.0, 8, 0.1
TRUTH = {"absorption": 1.2, "clearance": 4.0, "volume": 20.0}


def concentrations(p, count):
    """In the blood, at `count` evenly spaced times."""
    rates = np.array([[-p["absorption"], 0], [p["absorption"], -p["clearance"] / p["volume"]]])
    step = expm(rates * HOURS / count)
    amounts, found, doses = np.zeros(2), np.empty(count), 0  # in the gut and in the blood
    for i in range(count):
        if i * HOURS >= doses * DOSE_INTERVAL * count:
            amounts[0] += DOSE
            doses += 1
        amounts = step @ amounts
        found[i] = amounts[1] / p["volume"]
    return found


def sample_posterior(measured, draws, jit):
    predict = s2sad.to_jax(concentrations, jit=jit)

    def model():
        guesses = {"absorption": 1.0, "clearance": 3.0, "volume": 25.0}
        p = {name: numpyro.sample(name, LogNormal(np.log(g), 0.5)) for name, g in guesses.items()}
        logs = jax.numpy.log(predict(p, len(measured)))
        numpyro.sample("measured", Normal(logs, NOISE), obs=np.log(measured))

    sampler = MCMC(NUTS(model, dense_mass=True), num_warmup=draws, num_samples=draws)
    sampler.run(jax.random.key(0))
    return {name: np.asarray(values) for name, values in sampler.get_samples().items()}


def plot(measured, posterior):
    figure, axes = plumbing.panels([["fit"] * 3, list(TRUTH)], "Repeated dosing", (11, 7))
    times = np.linspace(0, HOURS, len(measured) + 1)[1:]
    for values in list(zip(*posterior.values(), strict=True))[:60]:
        curve = concentrations(dict(zip(posterior, values, strict=True)), len(measured))
        axes["fit"].plot(times, curve, "C0", alpha=0.1)
    axes["fit"].plot(times, measured, "k.")
    axes["fit"].set(title="Measurements and posterior draws", xlabel="hours", ylabel="mg/L")
    for name, value in TRUTH.items():
        axes[name].hist(posterior[name], bins=25)
        axes[name].axvline(value, color="k", linestyle="--")
        axes[name].set(title=f"{name.capitalize()} (dashed: true)", yticks=[])
    return figure


def main():
    options = plumbing.parse_options(
        __doc__,
        picture="dosing_posterior.png",
        steps=300,
        steps_mean="draws, after as many to warm up",
        size=24,
        size_means="blood samples",
        has_device=False,
    )
    numpyro.enable_x64()
    errors = np.random.default_rng(0).normal(0, NOISE, options.size)
    measured = concentrations(TRUTH, options.size) * np.exp(errors)
    posterior = sample_posterior(measured, options.steps, options.jit)
    for name, draws in posterior.items():
        print(f"{name:10} {draws.mean():6.2f} +- {draws.std():.2f}   true {TRUTH[name]}")
    plumbing.save(plot(measured, posterior), options.output)


if __name__ == "__main__":
    main()
