"""How an analysis can end."""

from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    ANSWER = "answer"
    NOT_IDENTIFIED = "not_identified"
    UNSUPPORTED = "unsupported"
    OUT_OF_SCOPE = "out_of_scope"
    MODEL_UNAVAILABLE = "model_unavailable"


class Objection(NamedTuple):
    """Why there is no answer, and what would bring one."""

    status: Status
    reason: str
    remedy: str
