"""Infers a ball's restitution from noisy heights, with NumPyro's NUTS over a remote simulator.

    python examples/bounce_posterior.py --out build/posterior

The whole chain is compiled by JAX. Each leapfrog step in it calls the server for a rollout and its gradient.
"""

# mypy: disable-error-code=import-untyped

import argparse
import sys
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import pullback
from numpyro.distributions import Normal, Uniform
from numpyro.infer import MCMC, NUTS

STEPS, DT = 16, 0.1
SCENE = {
    "simulator": "bounce",
    "settings": {"steps": STEPS, "dt": DT},
    "inputs": {"x": [[0, 1]], "restitution": 0.5, "gravity": [0, -9.8]},
    "outputs": ["x"],
    "frames": "all",
}
TRUTH = 0.7
NOISE = 0.05


def heights(session: pullback.Session, restitution: jax.typing.ArrayLike) -> jax.Array:
    return pullback.jax.rollout(session, inputs={"restitution": restitution})["x"][:, 0, 1]


def infer(session: pullback.Session, observed: jax.Array, count: int, key: jax.Array) -> jax.Array:
    def model() -> None:
        restitution = numpyro.sample("restitution", Uniform(0, 1))
        numpyro.sample("heights", Normal(heights(session, restitution), NOISE), obs=observed)

    chain = MCMC(NUTS(model), num_warmup=100, num_samples=count, progress_bar=False)
    chain.run(key)
    chain.print_summary()
    samples: jax.Array = chain.get_samples()["restitution"]
    return samples


def draw(session: pullback.Session, observed: jax.Array, samples: jax.Array, path: Path) -> None:
    fine = {"steps": 10 * STEPS, "dt": DT / 10}
    paths = session.rollout(batch={"restitution": samples[:: len(samples) // 30]}, settings=fine).outputs["x"]
    figure, (left, right) = plt.subplots(1, 2, figsize=(7.2, 2.7), width_ratios=[3, 2], layout="constrained")
    left.plot(
        np.linspace(0, STEPS * DT, paths.shape[1]), paths[..., 0, 1].T, color="C0", alpha=0.2, linewidth=1
    )
    left.plot(DT * np.arange(STEPS + 1), observed, "o", color="C1", markersize=4)
    left.set(xlabel="Time", ylabel="Height", title="Observations and posterior draws")
    right.hist(samples, bins=30, density=True)
    right.axvline(TRUTH, color="C1", label="Truth")
    right.set(xlabel="Restitution", yticks=[], title="Posterior")
    right.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Infers a ball's restitution with NUTS.")
    parser.add_argument("--server", metavar="ADDRESS", help="by default, a private one is started")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the results go")
    parser.add_argument("--samples", type=int, default=1000, metavar="N", help="%(default)s by default")
    parser.add_argument("--seed", type=int, default=1, help="of the noise and the chain")
    args = parser.parse_args()
    if args.samples < 30:
        parser.error("--samples must be at least 30")
    args.out.mkdir(parents=True, exist_ok=True)
    noise_key, chain_key = jax.random.split(jax.random.key(args.seed))

    with pullback.connect(args.server) if args.server else pullback.local() as client:
        session = client.session(SCENE)
        observed = heights(session, TRUTH) + NOISE * jax.random.normal(noise_key, [STEPS + 1])
        samples = infer(session, observed, args.samples, chain_key)
        draw(session, observed, samples, args.out / "bounce_posterior.png")

    pullback.save(args.out / "observed.npy", observed)
    pullback.save(args.out / "samples.npy", samples)
    print(
        f"The restitution is {samples.mean():.4f} ± {samples.std():.4f}, and truly {TRUTH}. See {args.out}."
    )


if __name__ == "__main__":
    try:
        main()
    except (pullback.Error, OSError) as error:
        sys.exit(f"error: {error}")
