"""What all that goes into the log has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Inbound(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        values = data.values()
        if None in values or "" in values:
            data = {name: value for name, value in data.items() if value not in (None, "")}
        if isinstance(data.get("type"), str):
            data = {**data, "type": data["type"].strip().lower()}
        return data
