"""The evidence past which a split is reported, as `experiments.calibrate_regimes` set it."""

import json
from functools import cache
from pathlib import Path

SHIPPED = Path(__file__).with_name("regimes.json")


@cache
def critical_evidence() -> float:
    return json.loads(SHIPPED.read_text())["critical_evidence"]
