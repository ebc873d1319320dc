from dataclasses import replace

import pytest

from proximal_jax import ProximalCATE, analyze
from tests.linked import ADJUSTED, STATIC, static
from tests.tables import confounded


@pytest.fixture(scope="session")
def awkward():
    """Names that Markdown, HTML, matplotlib or a spreadsheet would each act on."""
    return {
        "a": "<b>arm</b>",
        "y": "=SUM(1) $\\oops$",
        "z0": "![z](z.png)",
        "w0": "<img src=w.png>",
        "x0": "[age](link) **in $ or $**",
    }


@pytest.fixture(scope="session")
def study(awkward):
    """Too long for the network, which would have to be compiled."""
    table, roles, _ = confounded(2100)
    table["x1"] = table.x1.gt(0).map({True: "<i>$hi^$</i>", False: "低"})
    renamed = {
        role: awkward.get(x, x) if isinstance(x, str) else [awkward.get(n, n) for n in x]
        for role, x in roles.items()
    }
    return table.rename(columns=awkward), renamed


@pytest.fixture(scope="session")
def model(study):
    return ProximalCATE().fit(study[0], **study[1])


@pytest.fixture(scope="session")
def routed():
    """With a router's diagnostics that do not depend on the shipped weights."""
    result = analyze(static(), STATIC, ADJUSTED)
    router = {
        "compiled": 1.25,
        "correction": -0.125,
        "gate": 0.4,
        "mismatch_p": 0.62,
        "is_mismatched": False,
        "weights_sha256": "ab" * 32,
        "mechanisms": {"linear": 0.2, "nonlinear": 0.8},
    }
    return replace(result, diagnostics=result.diagnostics | {"router": router})
