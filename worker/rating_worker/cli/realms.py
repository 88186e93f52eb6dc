"""Commands that list and delete realms."""

from dataclasses import astuple, replace
from typing import Annotated

import typer

from rating_worker.cli.options import Json, Where, flag
from rating_worker.cli.output import say, show_json, show_table
from rating_worker.errors import SettingError
from rating_worker.operations import realms
from rating_worker.queries.realms import realm_names, summary


def list_realms(where: Where, as_json: Json = False) -> None:
    """List the realms in this Redis.

    Examples:
      rating-worker realm list
    """
    found = []
    with where.open() as any_realm:
        names = realm_names(any_realm)
    for name in names:
        with Where(where.redis, name).open() as realm:
            found.append(summary(realm))
    if as_json:
        show_json(found)
    elif found:
        show_table(["Realm", "Ruleset", "Entries", "Workers", "Database"], map(astuple, found))
    else:
        say("This Redis has no realm yet. `rating-worker run` starts one.")


def delete(
    where: Where,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The realm.")],
    force: Annotated[bool, flag("force", "Do it. There is no way back but an archive.")] = False,
) -> None:
    """Delete a realm from Redis and from its database, to start afresh.

    Stop its workers first. Archives stay, and so does a stream of changes with another name.

    Examples:
      rating-worker realm delete staging --force
    """
    if not force:
        raise SettingError(
            f"This would delete all games and ratings of the realm {name!r}, from Redis and from "
            "its database. If you mean that, add --force."
        )
    with replace(where, realm=name).open() as realm:
        realms.delete(realm)
    say(f"Deleted the realm {name!r}.")
