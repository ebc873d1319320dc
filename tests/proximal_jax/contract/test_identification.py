from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proximal_jax import Assumptions, ProximalAssumptions, analyze
from tests.linked import ADJUSTED, REGIME, STATIC, linked

TABLE, SPILLOVER = linked(120)
MAYBE = st.sampled_from([True, False, None])


@settings(max_examples=150)
@given(
    st.sampled_from([STATIC, SPILLOVER]),
    st.sampled_from(["interventional", "associational"]),
    st.builds(
        Assumptions,
        randomised=st.booleans(),
        hidden_confounding=MAYBE,
        positivity=st.booleans(),
        interference=MAYBE,
        exposure_mapping=st.booleans(),
    ),
)
def test_a_causal_number_comes_exactly_when_the_contract_is_valid(query, claim, declared):
    result = analyze(TABLE, replace(query, claim=claim), declared)
    unconfounded = (declared.randomised, declared.hidden_confounding) in [
        (True, None),
        (True, False),
        (False, False),
    ]
    fits = (
        declared.interference is not True
        if query is STATIC
        else declared.exposure_mapping and declared.interference is not False
    )
    is_valid = claim == "interventional" and unconfounded and declared.positivity and fits
    assert bool(result.ate or result.spillover) == is_valid
    assert bool(result.association) == (claim == "associational")
    assert result.status == ("answer" if is_valid or result.association else "not_identified")
    assert bool(result.experts) == (result.status == "answer") != bool(result.remedy)


def test_hidden_confounding_is_sent_to_proxies_and_silence_declares_nothing():
    assert "proxies" in analyze(TABLE, STATIC, Assumptions(hidden_confounding=True)).remedy
    assert analyze(TABLE, STATIC).status == "not_identified"


def test_an_association_is_never_worded_as_an_effect():
    causal, plain = (
        analyze(TABLE, replace(STATIC, claim=claim), ADJUSTED)
        for claim in ("interventional", "associational")
    )
    assert plain.association == causal.ate
    assert "effect" in causal.summary() and "effect" not in plain.summary()


@pytest.mark.parametrize(
    "query",
    [
        replace(STATIC, estimand="mediation"),
        replace(STATIC, population="treated"),
        replace(SPILLOVER, exposure="two_hops"),
        replace(REGIME, claim="interventional"),
    ],
)
def test_what_is_not_implemented_is_out_of_scope(query):
    result = analyze(TABLE, query, ADJUSTED)
    assert result.status == "out_of_scope" and result.remedy in " ".join(result.summary().split())


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Assumptions(randomised="no"),
        lambda: replace(STATIC, claim="causal"),
        lambda: replace(SPILLOVER, directed="no"),
        lambda: analyze(TABLE, STATIC, ProximalAssumptions()),
        lambda: analyze(TABLE, "static"),
    ],
)
def test_a_malformed_contract_is_an_error(mistake):
    with pytest.raises(ValueError, match=r"must be|analyze takes"):
        mistake()
