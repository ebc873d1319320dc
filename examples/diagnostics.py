"""What stands behind an answer: its checks, experts and sensitivity runs, and a report of them.

python examples/diagnostics.py [FOLDER]
"""

import sys
from pathlib import Path

from proximal_jax import ProximalCATE, read_query, read_table
from proximal_jax.data import CASES
from proximal_jax.views import plots
from proximal_jax.views.report import write_report

source = CASES.parent / "demo.csv"
patients = read_table(source)
query, _ = read_query(CASES / "therapy.toml")
model = ProximalCATE().fit(patients, **vars(query))
result = model.result_

print("Cautions", *result.cautions, *result.reductions, sep="\n  ")
print("Checks")
for name in ("association_p", "strength", "lopsided_share", "constant_effect_p"):
    print(f"  {name}: {result.diagnostics[name]:.3g}")
print("Experts")
for name, expert in result.experts.items():
    print(f"  {name}: {expert.estimate:.2f}, with a weight of {expert.weight:.0%}")
print("Sensitivity")
for name, effect in result.sensitivity.items():
    print(f"  {name}: {effect.estimate:.2f} ({effect.lower:.2f} to {effect.upper:.2f})")

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "runs/diagnostics")
folder.mkdir(parents=True, exist_ok=True)
plots.effect_curve(model, patients, "age").savefig(folder / "age.png")
write_report(folder / "report.html", model, patients, inputs=[source])
print(f"\nWrote age.png and report.html in {folder}.")
