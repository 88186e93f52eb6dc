"""The command that moves old history to the database."""

import math
from typing import Annotated

from rating_worker.cli.options import DryRun, Json, Where, flag
from rating_worker.cli.output import progress_bars, say, show_json
from rating_worker.errors import SettingError
from rating_worker.store.database.url import GIVE_IT
from rating_worker.words import counted


def offload(
    where: Where,
    older_than: Annotated[
        float, flag("older-than", "How old an entry must be.", "DAYS", min=0, max=36_500)
    ],
    dry_run: DryRun = False,
    force: Annotated[
        bool, flag("force", "Give up history that the database has and Redis has lost.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Move old games' records from Redis to a database.

    Every answer stays the same. From then on, give workers and other commands the database too.

    Examples:
      rating-worker offload --older-than 30 --database sqlite:///history.db
      RATING_DATABASE_URL=postgresql://ratings@db/ratings rating-worker offload --older-than 7
    """
    if math.isnan(older_than):
        raise SettingError("--older-than needs a number of days, such as 30.")
    if not where.database:
        raise SettingError(
            f"offload needs a database. {GIVE_IT}, as sqlite:///FILE or postgresql://HOST/NAME."
        )
    # Here, so that no other command waits for SQLAlchemy to load.
    from rating_worker.operations import offload as offloading

    with where.open() as realm, progress_bars() as progress:
        if dry_run:
            result = offloading.preview(realm, older_than)
        else:
            result = offloading.offload(realm, older_than, force, progress)
    if as_json:
        return show_json(result)
    did, has = ("Would offload", "would have") if dry_run else ("Offloaded", "has")
    say(
        f"{did} {counted(result.offloaded, 'record')}. The database {has} "
        f"{result.in_database:,}, and Redis {result.in_redis:,}."
    )
    return None
