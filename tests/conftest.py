import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

jax.config.update("jax_num_cpu_devices", 8)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _cache_of_our_own(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def rhc_path():
    path = SHARED_DATA / "rhc.csv.gz"
    if not path.exists():
        pytest.skip("The right-heart-catheterisation table is not part of this repository.")
    return path


@pytest.fixture(scope="session")
def rhc_roles():
    covariates = """age edu das2d3pc surv2md1 aps1 scoma1 wtkilo1 temp1 meanbp1 resp1 hrt1 wblc1
        sod1 pot1 crea1 bili1 alb1 cardiohx chfhx dementhx psychhx chrpulhx renalhx liverhx gibledhx
        malighx immunhx transhx amihx sex dnr1 resp card neuro gastr renal meta hema seps trauma
        ortho cat1 cat2 ca race income ninsclas"""
    return {
        "treatment": "swang1",
        "treated": "RHC",
        "outcome": "t3d30",
        "treatment_proxies": ["pafi1", "paco21"],
        "outcome_proxies": ["ph1", "hema1"],
        "covariates": covariates.split(),
    }
