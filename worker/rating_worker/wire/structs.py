"""Generates msgspec structs from the public models. They are many times quicker to make."""

from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec
from pydantic import BaseModel


def reading_struct(model: type[BaseModel], type_of: Callable[[Any], Any], **options: Any) -> Any:
    """A struct with the model's fields and defaults. `type_of` maps each type to what to accept."""
    hints = get_type_hints(model, include_extras=True)
    fields = [
        (name, type_of(hints[name]), msgspec.NODEFAULT if field.is_required() else field.default)
        for name, field in model.model_fields.items()
    ]
    return msgspec.defstruct(model.__name__, fields, kw_only=True, gc=False, **options)


def writing_struct(model: type[BaseModel], *may_be_null: str) -> Any:
    """A struct that encodes as the model does, but leaves out optional fields that are None.

    Those in `may_be_null` are left out only if they are not given.
    """
    fields = [
        (name, Any, msgspec.NODEFAULT if it.is_required() else _absent(name in may_be_null))
        for name, it in model.model_fields.items()
        if name != "type"
    ]
    tag = model.model_fields["type"].default if "type" in model.model_fields else None
    return msgspec.defstruct(
        model.__name__,
        fields,
        tag=tag,
        rename={name: it.serialization_alias or name for name, it in model.model_fields.items()},
        omit_defaults=True,
        gc=False,
    )


def _absent(may_be_null: bool) -> object:
    return msgspec.UNSET if may_be_null else None
