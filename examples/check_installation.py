"""Is the package installed properly? This runs both shipped networks on bundled tables."""

from importlib.metadata import version

import jax

from proximal_jax import analyze, read_query, read_table
from proximal_jax.data import CASES

for package in ("proximal-jax", "jax", "flax"):
    print(package, version(package))
print("JAX runs on:", jax.default_backend())

# The networks step aside on long tables, so these are short.
patients = read_table(CASES.parent / "demo.csv").head(400)
proximal = analyze(patients, *read_query(CASES / "therapy.toml"))
static = analyze(read_table(CASES / "training.csv"), *read_query(CASES / "training.toml"))

for name, result, has_run in (
    ("ProximalFM", proximal, "network" in proximal.experts),
    ("The router", static, "router" in static.diagnostics),
):
    if not has_run:
        raise SystemExit(f"{name} did not run.\n\n{result}")
    print(f"{name} works.")
