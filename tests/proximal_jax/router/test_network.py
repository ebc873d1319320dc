import jax
import numpy as np
import pytest
from flax import nnx

from experiments.routing.banks import stacked
from proximal_jax.analysis.questions import hear
from proximal_jax.layers.parameters import parameters_of
from proximal_jax.router.learned.config import RouterConfig
from proximal_jax.router.learned.model import RouterNetwork
from proximal_jax.router.learned.store import Router
from tests.linked import RANDOMISED, linked

CONFIG = RouterConfig(cell_width=8, blocks=1, heads=2, inducing_points=2, width=16)


@pytest.mark.accelerator
def test_order_and_padding_are_unseen_while_cells_edges_and_experts_are_heard():
    brief = hear(*linked(100), RANDOMISED).brief()
    cells, rng = brief.cells, np.random.default_rng(0)
    count, links = int(cells.n_columns), np.unpackbits(cells.links, axis=1)
    rows, columns = np.r_[rng.permutation(100), 100:128], np.r_[:4, count - 1 : 3 : -1, count:12]
    noise = rng.normal(size=cells.values.shape).astype("f")
    is_real = (np.arange(128)[:, None] < 100) & (np.arange(12) < count)
    same = [
        cells._replace(values=cells.values[rows], links=np.packbits(links[rows][:, rows], axis=1)),
        cells._replace(values=cells.values[:, columns]),
        cells._replace(values=np.where(is_real, cells.values, noise)),
    ]
    other = [cells._replace(values=noise), cells._replace(links=0 * cells.links)]
    opinions = brief.opinions._replace(errors=brief.opinions.errors * np.linspace(1, 2, 15))
    briefs = [brief._replace(cells=x) for x in (cells, *same, *other)]
    parameters = jax.jit(lambda: parameters_of(RouterNetwork(CONFIG, rngs=nnx.Rngs(0))))()
    found = Router(CONFIG, parameters, "")(stacked([*briefs, brief._replace(opinions=opinions)]))

    moves = np.abs(np.log(found.risks / found.risks[0])).max(axis=1)
    assert moves[1:4].max() < 5e-6 and moves[4:].min() > 5e-5
    assert not found.weights[0, ~brief.opinions.is_suitable].any() and not found.correction.any()
