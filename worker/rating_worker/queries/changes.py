"""Reads the stream of changes a page at a time, for consumers that poll."""

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from rating_worker.errors import RatingError, SettingError
from rating_worker.queries.reports import ChangePage
from rating_worker.store.state.log import Log
from rating_worker.store.state.realm import Realm
from rating_worker.wire.ids import START, is_before

# A cursor is the id of the last entry read, then the number of entries ever added up to it.
_CURSOR = re.compile(r"(\d{1,19}-\d{1,19})(?:\.(\d{1,19}))?", re.ASCII)


class Expired(RatingError):
    """Changes that the caller has not read are gone."""


def changes_after(realm: Realm, cursor: str | None, limit: int) -> ChangePage:
    if not (given := _CURSOR.fullmatch(cursor or START)):
        raise SettingError("after: give the `next` of an earlier answer, or leave it out.")
    after, count = given[1], int(given[2] or 0)
    realm.head()
    view = Log(realm.server, realm.changes, "").view(after, limit)
    if not view.first_id or is_before(after, view.first_id):
        expired = view.added - view.length
        if cursor and count < expired and is_before(after, view.last_id):
            raise Expired(
                "Some changes after this one have expired. Reload the ratings that you keep, "
                "then go on without `after`."
            )
        count = expired
    events: list[Any] = []
    for _, fields in view.unread:
        # Skip entries that another program has put on the stream.
        with suppress(KeyError, ValueError):
            entry = dict(zip(fields[::2], fields[1::2], strict=True))
            if type(event := from_json(entry[b"data"])) is dict:
                events.append(event)
    last_id = view.unread[-1][0] if view.unread else view.last_id
    count = count + len(view.unread) if view.has_more else view.added
    return ChangePage(events=events, next=f"{last_id}.{count}")
