"""`analyze`: one entry for every class of query."""

from dataclasses import replace
from typing import Any

from proximal_jax.analysis.effects import answer_effect
from proximal_jax.analysis.estimator import blank_result
from proximal_jax.analysis.hearing import Hearing
from proximal_jax.analysis.proximal_cate import ProximalCATE
from proximal_jax.analysis.regimes import answer_regime
from proximal_jax.analysis.result import Refusal, Result, admitted, refusal
from proximal_jax.contract import identification
from proximal_jax.contract.proximal import ProximalAssumptions, ProximalQuery
from proximal_jax.contract.queries import (
    Assumptions,
    OtherQuery,
    RegimeQuery,
    SpilloverQuery,
    StaticQuery,
)
from proximal_jax.contract.status import Status
from proximal_jax.study.regime import build_regime_study
from proximal_jax.study.spillover import build_spillover_study
from proximal_jax.study.study import Study, build_study
from proximal_jax.threads import one_blas_pool

AnyQuery = ProximalQuery | identification.Query | OtherQuery
Declarations = ProximalAssumptions | Assumptions
_STATIC_ROLES = ("treatment", "outcome", "covariates", "treated", "clusters", "weights")


def _proximal(table: Any, query: ProximalQuery, assumptions: ProximalAssumptions) -> Result:
    if objection := assumptions.objection():
        blank = blank_result(build_study(table, **vars(query)), ProximalCATE.method)
        raise refusal(replace(blank, assumptions=()), objection)
    return ProximalCATE().fit(table, **vars(query)).result_


def _contracted(query: identification.Query, declared: Assumptions) -> Result:
    """The contract comes first, since no table can be read for a question out of scope."""
    blank = Result(
        Status.ANSWER, "default", {}, 0, None, (), (), query=query.name, claim=query.claim
    )
    admitted(blank, identification.find_objection(query, declared))
    return replace(blank, assumptions=identification.statements(query, declared))


def hear(table: Any, query: StaticQuery | SpilloverQuery, declared: Assumptions) -> Hearing:
    """Pass the gates and consult the experts, or raise a refusal."""
    blank = _contracted(query, declared)

    def described(study: Study) -> Result:
        return replace(
            blank,
            columns=study.names,
            n_rows=study.n_rows,
            n_treated=study.n_treated,
            notes=study.notes,
        )

    if isinstance(query, StaticQuery):
        study = build_study(
            table, **{role: getattr(query, role) for role in _STATIC_ROLES}, needs_proxies=False
        )
        return Hearing.of_static(study, described(study), randomised=declared.randomised)
    linked = build_spillover_study(table, query)
    return Hearing.of_spillover(linked, described(linked.units), randomised=declared.randomised)


def _regime(table: Any, query: RegimeQuery, declared: Assumptions) -> Result:
    blank, study = _contracted(query, declared), build_regime_study(table, query)
    return answer_regime(
        study, replace(blank, columns=study.names, n_rows=len(study.outcome), notes=study.notes)
    )


def _answer(table: Any, query: AnyQuery, assumptions: Declarations | None) -> Result:
    match query, assumptions:
        case OtherQuery(), _:
            blank = Result(Status.ANSWER, "default", {}, 0, None, (), (), query=query.name)
            raise refusal(blank, identification.out_of_scope(query))
        case ProximalQuery(), ProximalAssumptions() | None:
            return _proximal(table, query, assumptions or ProximalAssumptions())
        case StaticQuery() | SpilloverQuery(), Assumptions() | None:
            return answer_effect(hear(table, query, assumptions or Assumptions()))
        case RegimeQuery(), Assumptions() | None:
            return _regime(table, query, assumptions or Assumptions())
    raise ValueError(
        "analyze takes a ProximalQuery with ProximalAssumptions, or a StaticQuery, SpilloverQuery "
        f"or RegimeQuery with Assumptions. It got {type(query).__name__} and "
        f"{type(assumptions).__name__}."
    )


def analyze(table: Any, query: AnyQuery, assumptions: Declarations | None = None) -> Result:
    """Answer a question about a table. A refusal is a status here, and not an exception."""
    try:
        with one_blas_pool():
            return _answer(table, query, assumptions)
    except Refusal as refused:
        return refused.result
