"""The command that moves old history to the database."""

import math
from typing import Annotated

from rating_worker.cli.options import DryRun, Json, Where, flag
from rating_worker.cli.output import progress_bars, say, show_json
from rating_worker.errors import SettingError
from rating_worker.operations import offload as offloading
from rating_worker.words import counted


def offload(
    where: Where,
    older_than: Annotated[
        float, flag("older-than", "How old an entry must be.", "DAYS", min=0, max=36_500)
    ],
    dry_run: DryRun = False,
    # Has no effect. It is accepted so that existing cron jobs keep working.
    force: Annotated[bool, flag("force", "", hidden=True)] = False,
    as_json: Json = False,
) -> None:
    """Move old games' records from Redis to a database.

    Every answer stays the same. `run --keep-days` does this all the time.

    Examples:
      rating-worker offload --older-than 30 --database sqlite:///history.db
      RATING_DATABASE_URL=postgresql://ratings@db/ratings rating-worker offload --older-than 7
    """
    if math.isnan(older_than):
        raise SettingError("--older-than needs a number of days, such as 30.")
    with where.open() as realm, progress_bars() as progress:
        if dry_run:
            result = offloading.preview(realm, older_than)
        else:
            result = offloading.offload(realm, older_than, progress)
    if as_json:
        return show_json(result)
    did, has = ("Would offload", "would have") if dry_run else ("Offloaded", "has")
    say(
        f"{did} {counted(result.offloaded, 'record')}. The database {has} "
        f"{result.in_database:,}, and Redis {result.in_redis:,}."
    )
    return None
