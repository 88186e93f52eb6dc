"""Writes json/*.json and asyncapi.yaml from the models. Run it with `make schemas`."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, TypeAdapter

from rating_schemas import (
    DeadLetter,
    GameJudged,
    PlayerErased,
    RankChanged,
    RatingChanged,
    RatingsRebuilt,
    Standing,
)
from rating_schemas.inbound import GameFields
from rating_worker.rules.ruleset import RULESET_SCHEMA
from rating_worker.wire.entries import MODELS

Schema = dict[str, Any]

_DRAFT = "http://json-schema.org/draft-07/schema#"
_OUT: dict[str, type[BaseModel]] = {
    "rating.changed": RatingChanged,
    "rank.changed": RankChanged,
    "ratings.rebuilt": RatingsRebuilt,
    "player.erased": PlayerErased,
}
_WINS = {"enum": ["white", "black", "1-0", "0-1"]}


def _having(**fields: Schema) -> Schema:
    return {"properties": fields, "required": list(fields)}


def _rules_of_any_game() -> list[Schema]:
    """What every ruleset asks. What only some ask is in the fields' descriptions."""
    unfinished = {"enum": ["aborted", "abandoned", "timeout_takeover"]}
    offline = _having(mode={"enum": ["offline", "pass_and_play"]})
    computer = [_having(**{f"{seat}_kind": {"const": "computer"}}) for seat in ("white", "black")]
    named = {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    no_account = {"enum": ["guest", "computer"]}
    placed = _having(place={"type": "integer"})
    sides = _having(sides={"type": "array"})
    return [
        {"not": _having(termination={"const": "abandoned"}, result=_WINS)},
        *({"not": _having(sides={"type": "array"}, **{s: named})} for s in ("white", "black")),
        {"if": _having(termination={"const": "walkout"}), "then": _having(result=_WINS)},
        *(
            {
                "anyOf": [
                    _having(**{seat: named}),
                    _having(**{f"{seat}_kind": no_account}),
                    sides,
                    offline,
                ]
            }
            for seat in ("white", "black")
        ),
        {
            "anyOf": [
                _having(result={"not": {"enum": ["*", None]}}, rated={"type": "boolean"}),
                _having(
                    sides={"type": "array", "items": {"type": "object", **placed}},
                    rated={"type": "boolean"},
                ),
                _having(termination=unfinished),
                offline,
                *computer,
            ]
        },
    ]


def _inbound(name: str, model: type[BaseModel]) -> Schema:
    schema = _schema_of(model)
    if name != "game.ended":
        schema["required"].insert(0, "type")
    for field, rule in schema["properties"].items():
        # A null means absent.
        if field not in schema["required"] and {"type": "null"} not in rule.get("anyOf", ()):
            notes = {key: rule.pop(key) for key in ("default", "description") if key in rule}
            schema["properties"][field] = {"anyOf": [rule, {"type": "null"}], **notes}
    if issubclass(model, GameFields):
        # Under a condition that always holds. Validators apply it all the same, while generators of
        # types skip it: from a bare allOf they make a type that no game has.
        schema |= {"if": {"type": "object"}, "then": {"allOf": _rules_of_any_game()}}
    return schema


def _outbound(model: type[BaseModel]) -> Schema:
    schema = _schema_of(model)
    if "type" in schema["properties"]:
        # It has a default only in Python. A reader's `switch` can count on it.
        schema["required"].insert(0, "type")
    return schema


def _schema_of(shape: Any) -> Schema:
    adapter = shape if isinstance(shape, TypeAdapter) else TypeAdapter(shape)
    schema = adapter.json_schema(ref_template="#/definitions/{model}")
    if "$defs" in schema:
        schema["definitions"] = schema.pop("$defs")
    return schema


def _untitled(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _untitled(value) for key, value in node.items() if key != "title"}
    return [_untitled(item) for item in node] if isinstance(node, list) else node


def json_schemas() -> dict[str, Schema]:
    written: dict[str, type[BaseModel]] = {
        **_OUT,
        "game.judged": GameJudged,
        "standing": Standing,
        "dead-letter": DeadLetter,
    }
    schemas = {
        **{name: _inbound(name, model) for name, model in MODELS.items()},
        **{name: _outbound(model) for name, model in written.items()},
        "ruleset": _schema_of(RULESET_SCHEMA),
    }
    return {name: {"$schema": _DRAFT, "title": name, **_untitled(s)} for name, s in schemas.items()}


def asyncapi() -> Schema:
    streams = {
        "events": ("receive", list(MODELS), "The log. The payload goes in the field `data`."),
        "changes": ("send", list(_OUT), "An entry has `type`, and the payload in `data`."),
        "answers": ("send", ["game.judged"], "Entries are as in `changes`, and kept an hour."),
        "dead": ("send", ["dead-letter"], "Rejected entries. The payload is the entry's fields."),
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "rating-worker", "version": version("rating-worker")},
        "defaultContentType": "application/json",
        "servers": {"redis": {"host": "127.0.0.1:6379", "protocol": "redis"}},
        "channels": {
            stream: {
                "address": f"rating:{{hash_tag}}:{stream}",
                "description": description,
                "parameters": {
                    "hash_tag": {"description": "The realm, in braces.", "default": "{default}"}
                },
                "messages": {n: {"name": n, "payload": {"$ref": f"json/{n}.json"}} for n in names},
            }
            for stream, (_, names, description) in streams.items()
        },
        "operations": {
            f"{action}_{stream}": {"action": action, "channel": {"$ref": f"#/channels/{stream}"}}
            for stream, (action, _, _) in streams.items()
        },
    }


def files() -> dict[str, str]:
    texts = {f"json/{n}.json": json.dumps(s, indent=2) + "\n" for n, s in json_schemas().items()}
    return {**texts, "asyncapi.yaml": yaml.safe_dump(asyncapi(), sort_keys=False)}


if __name__ == "__main__":
    for name, text in files().items():
        Path(__file__).with_name("json").mkdir(exist_ok=True)
        Path(__file__).parent.joinpath(name).write_text(text)
