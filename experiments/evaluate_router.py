"""Score static, spillover and regime answers, by a frozen protocol."""

import hashlib
import json
from importlib import metadata
from pathlib import Path
from typing import Literal, get_args

import tyro
from tqdm import tqdm

from experiments import command
from experiments.configuration import read_config, to_toml
from experiments.diagnostics.tables import frame_markdown
from experiments.routing.banks import FOLDER
from experiments.routing.protocol import FROZEN, Protocol
from experiments.routing.rounds import Rounds
from proximal_jax.files import write_atomically
from proximal_jax.router.learned import standards
from proximal_jax.router.learned.store import shipped_router
from proximal_jax.threads import one_blas_pool

Round = Literal[
    "confirmatory", "regimes", "stress", "unfamiliar", "invariance", "long", "appliances"
]


def evaluate(
    rounds: tuple[Round, ...] = get_args(Round)[:-1],
    stream: Literal["development", "test"] = "development",
    protocol: Path = FROZEN,
    output: Path = Path("runs/router_evaluation"),
    banks: Path = FOLDER,
    data: Path | None = None,
) -> None:
    """Print each round's tables, and keep them as CSV files beside a manifest.

    Args:
        rounds: By default, all that need no outside data.
        stream: The test stream is only for the weights that the protocol names.
        protocol: Its scenarios, counts and level.
        output: A folder. Each stream has its own inside it.
        banks: Where simulated examples are kept.
        data: The folder that holds appliances.csv.gz.
    """
    plan, router = read_config(Protocol, str(protocol)), shipped_router()
    shipped = router.sha256, hashlib.sha256(standards.SHIPPED.read_bytes()).hexdigest()
    if stream == "test" and (plan.weights_sha256, plan.standards_sha256) != shipped:
        raise ValueError(f"{protocol} was frozen for other weights or constants than {shipped}.")
    manifest = {
        "protocol": hashlib.sha256(to_toml(plan).encode()).hexdigest(),
        "weights and standards": shipped,
        "versions": {name: metadata.version(name) for name in ("jax", "numpy", "scikit-learn")},
    }
    folder, runner = output / stream, Rounds(plan, router, stream, banks, data)
    folder.mkdir(parents=True, exist_ok=True)
    for name in tqdm(rounds):
        with one_blas_pool():
            tables = getattr(runner, name)()
        for title, table in tables.items():
            write_atomically(folder / f"{name}-{title}.csv", table.to_csv().encode())
            number = "{:.1e}" if name == "invariance" else "{:.3f}"
            print(frame_markdown(f"{name}: {title}", table, number), end="\n\n", flush=True)
        write_atomically(folder / f"{name}.json", json.dumps(manifest, indent=1).encode())


if __name__ == "__main__":
    command.run(lambda: tyro.cli(evaluate))
