"""Asking the trained router, within the range that it was calibrated on."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from proximal_jax.analysis.result import Result, refusal
from proximal_jax.contract.status import Objection, Status
from proximal_jax.router.learned.brief import MECHANISMS, Brief
from proximal_jax.router.learned.standards import MISMATCH, Stratum, read_standards
from proximal_jax.router.learned.verdict import Verdict
from proximal_jax.weights.tensors import WeightsError

MOST_COVARIATES = 18


class Ruling(NamedTuple):
    brief: Brief
    verdict: Verdict
    stratum: Stratum


def _ask(result: Result, brief: Brief, stratum: Stratum) -> tuple[Verdict, float]:
    # Importing JAX would take longer than all the rest of an answer that does not need it.
    import jax

    from proximal_jax.router.learned.store import shipped_router

    try:
        router = shipped_router()
    except WeightsError as error:
        objection = Objection(Status.MODEL_UNAVAILABLE, str(error), "Reinstall the package.")
        raise refusal(result, objection) from error
    batch = jax.tree.map(itemgetter(None), brief)
    return jax.tree.map(itemgetter(0), router(batch)), float(stratum.familiarity.p_values(batch)[0])


def with_router_facts(result: Result, **facts: Any) -> Result:
    known = result.diagnostics.get("router", {})
    return replace(result, diagnostics=result.diagnostics | {"router": known | facts})


def ask_router(
    result: Result, n_covariates: int, oddities: dict[str, bool], write: Callable[[], Brief]
) -> tuple[Result, Ruling | None]:
    """`oddities` says which things that the router was never shown are true of this table.

    The result tells why the router stepped aside, if it did.
    """
    standards = read_standards()
    stratum = standards.stratum(result.query, result.n_rows)
    beyond = {
        "a table of this length": not stratum,
        f"more than {MOST_COVARIATES} coded covariates": n_covariates > MOST_COVARIATES,
    }

    def aside(why: str) -> tuple[Result, None]:
        return replace(result, reductions=(f"The router stepped aside, as {why}.",)), None

    if odd := [name for name, is_so in (beyond | oddities).items() if is_so]:
        return aside(f"it was not validated on {', or '.join(odd)}")
    assert stratum
    brief = write()
    verdict, p = _ask(result, brief, stratum)
    result = with_router_facts(
        result,
        mismatch_p=p,
        is_mismatched=p < MISMATCH,
        mechanisms=dict(zip(MECHANISMS, verdict.mechanisms.tolist(), strict=True)),
        weights_sha256=standards.weights_sha256,
    )
    if p < MISMATCH:
        return aside("this table is unlike those that it was trained on")
    return result, Ruling(brief, verdict, stratum)
