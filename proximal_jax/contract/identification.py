"""The identification gate: a function of the query and the declarations, and never of the data."""

from proximal_jax.contract.queries import (
    Assumptions,
    OtherQuery,
    RegimeQuery,
    SpilloverQuery,
    StaticQuery,
)
from proximal_jax.contract.status import Objection, Status
from proximal_jax.study.links import EXPOSURES

Query = StaticQuery | SpilloverQuery | RegimeQuery


def out_of_scope(query: OtherQuery) -> Objection:
    return Objection(
        Status.OUT_OF_SCOPE,
        f"Questions of the class {query.name!r} are not implemented.",
        "Ask a 'proximal', 'static', 'spillover' or 'regime' question.",
    )


def _scope(query: Query) -> Objection | None:
    offered: dict[str, list[str]] = {"estimand": [type(query).estimand], "population": ["all"]}
    if isinstance(query, SpilloverQuery):
        offered["exposure"] = [*EXPOSURES]
    if isinstance(query, RegimeQuery):
        offered["claim"] = ["associational"]
    for name, options in offered.items():
        if getattr(query, name) not in options:
            subset = " For part of the population, pass only its rows." * (
                name == "population" and not isinstance(query, SpilloverQuery)
            )
            return Objection(
                Status.OUT_OF_SCOPE,
                f"The {name} {getattr(query, name)!r} is not implemented for this class of query.",
                f"Use {' or '.join(map(repr, options))}.{subset}",
            )
    return None


def _unidentified(query: Query, declared: Assumptions) -> tuple[str, str] | None:
    if declared.hidden_confounding:
        return (
            "A confounder was declared to be unmeasured, so adjusting cannot give the effect.",
            "Name treatment proxies and outcome proxies of that confounder in a proximal query, "
            "measure it, or randomise the treatment.",
        )
    if declared.hidden_confounding is None and not declared.randomised:
        return (
            "Nothing was declared about confounding, and the data cannot settle it.",
            "Declare randomised or, if the covariates hold every confounder, hidden_confounding "
            "as false. Otherwise name proxies in a proximal query, or make an associational claim.",
        )
    if not declared.positivity:
        return (
            "Some kinds of unit were declared never to get one of the conditions compared.",
            "Keep only the kinds of unit that could have had either.",
        )
    if isinstance(query, StaticQuery) and declared.interference:
        return (
            "Units were declared to affect one another, so no treatment acts alone.",
            "Give the edges between them in a spillover query.",
        )
    if isinstance(query, SpilloverQuery) and (
        not declared.exposure_mapping or declared.interference is False
    ):
        return (
            "The declarations deny that units act on one another through this exposure.",
            "Give the edges and the exposure through which they do.",
        )
    return None


def find_objection(query: Query, declared: Assumptions) -> Objection | None:
    if objection := _scope(query):
        return objection
    if query.claim == "interventional" and (failure := _unidentified(query, declared)):
        return Objection(Status.NOT_IDENTIFIED, *failure)
    return None


def statements(query: Query, declared: Assumptions) -> tuple[str, ...]:
    """What an answer rests on."""
    if query.claim == "associational":
        return ()
    if isinstance(query, SpilloverQuery):
        return (
            "Treatments were assigned at random, without regard to the units' traits."
            if declared.randomised
            else "A unit's treatment, covariates and number of neighbours explain all confounding.",
            f"A unit feels other units only through {EXPOSURES[query.exposure].description}.",
            "Every kind of unit could have had either exposure.",
        )
    return (
        "The treatment was assigned at random, with the same chance for every unit."
        if declared.randomised
        else "The covariates explain all confounding, and none is affected by the treatment.",
        "No unit's treatment affects another's outcome.",
        "Every kind of unit could have had either treatment.",
    )
