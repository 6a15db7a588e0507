"""pyhgf's side of `benchmarks.fits`: reads players and starts as JSON, and prints its fits.

It is a process of its own because pyhgf 0.3 needs Python 3.12 and other versions of numba.
"""

import json
import sys
import time

from pyhgf.model import Network  # Before jax, as it sets a flag that makes its gradients faster.

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

jax.config.update("jax_enable_x64", True)


def objective(x, accurate, cue, followed, kappa, theta, mean, sd):
    """Minus the log joint of `hgf3_volatility_integrated`, over omega, logit zeta and log beta."""
    network = (
        Network(volatility_updates="standard", mean_field_updates=True)
        .add_nodes(kind="binary-state")
        .add_nodes(value_children=0, mean=0.0, precision=1.0, tonic_volatility=x[0])
        .add_nodes(
            volatility_children=([1], [kappa]),
            mean=1.0,
            precision=1.0,
            tonic_volatility=np.log(theta),
        )
    )
    nodes = network.input_data(accurate).node_trajectories
    zeta = jax.nn.sigmoid(x[1])
    belief = zeta * nodes[0]["expected_mean"] + (1 - zeta) * cue
    log_odds = jnp.exp(x[2] - nodes[2]["expected_mean"]) * jax.scipy.special.logit(belief)
    chose = jnp.where(followed == 1, 1.0, -1.0)
    terms = jnp.where(jnp.isnan(followed), 0.0, jax.nn.log_sigmoid(chose * log_odds))
    return -terms.sum() - jax.scipy.stats.norm.logpdf(x, mean, sd).sum()


def main():
    task = json.load(sys.stdin)
    mean, sd = np.array(task["mean"]), np.array(task["sd"])
    constants = (task["kappa"], task["theta"], mean, sd)
    both = jax.jit(jax.value_and_grad(lambda x, *data: objective(x, *data, *constants)))

    def fit(player, n_starts):
        data = [jnp.array(np.array(player[name], float)) for name in task["columns"]]

        def evaluate(x):
            value, gradient = both(x, *data)
            return (float(value), np.asarray(gradient)) if np.isfinite(value) else (1e10, 0 * x)

        starts = player["starts"][:n_starts]
        return -min(minimize(evaluate, x, jac=True, method="L-BFGS-B").fun for x in starts)

    fit(task["players"][0], max(task["n_starts"]))
    results = {"cold_s": time.time() - task["launched"]}
    for n_starts in task["n_starts"]:
        start = time.process_time()
        log_joints = [fit(player, n_starts) for player in task["players"]]
        warm_ms = 1e3 * (time.process_time() - start) / len(log_joints)
        results[n_starts] = {"warm_ms": warm_ms, "log_joints": log_joints}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
