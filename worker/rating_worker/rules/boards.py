"""What a ruleset can say about its boards."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from rating_worker.rules.sections import Section


@dataclass(frozen=True, slots=True, kw_only=True)
class BoardRules(Section):
    announce_top: Annotated[int, Field(ge=0, le=1000)] = 0
