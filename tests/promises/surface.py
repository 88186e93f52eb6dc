"""Everything that a program can be written against, a line each."""

import inspect

import typer
from pydantic import BaseModel

import rating_schemas
import rating_worker
from rating_worker.cli.main import app_for
from rating_worker.store.state.realm import Realm
from rating_worker.web.app import create_app


def _parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind >= parameter.KEYWORD_ONLY else f"place {place}"
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        yield f"{name}({parameter.name}) {where} {default}"


def _exports():
    for package in (rating_schemas, rating_worker):
        for name in package.__all__:
            exported = getattr(package, name)
            yield f"{package.__name__}.{name}"
            if not inspect.isclass(exported):
                continue
            if issubclass(exported, BaseModel):
                for field, info in exported.model_fields.items():
                    yield f"{name}.{field} {'required' if info.is_required() else info.default}"
            elif not issubclass(exported, Exception):
                for method, function in inspect.getmembers(exported, inspect.isfunction):
                    if method == "__init__" or not method.startswith("_"):
                        yield from _parameters(f"{name}.{method}", function)


def _commands(command, path):
    yield path
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for place, argument in enumerate(arguments):
        yield f"{path} argument {place}{' required' * argument.required}"
    for option in command.params:
        if option not in arguments:
            yield f"{path} {option.opts[0]} default {option.default}"
            if option.envvar:
                yield f"{path} {option.opts[0]} from {option.envvar}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _fields(schema, definitions, path):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, inner in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(inner, definitions, f"{path}.{name}")
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("anyOf", ()),
    ):
        if isinstance(inner, dict):
            yield from _fields(inner, definitions, path)


def _routes():
    api = create_app(Realm("redis://127.0.0.1:1"), public=False).openapi()
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            for parameter in operation.get("parameters", ()):
                yield f"{route} ?{parameter['name']}{' required' * parameter['required']}"
            answer = operation["responses"]["200"]["content"]["application/json"]["schema"]
            yield from _fields(answer, api["components"]["schemas"], f"{route} answer")


def surface():
    return {
        *_exports(),
        *_commands(typer.main.get_command(app_for([])), "rating-worker"),
        *_routes(),
    }
