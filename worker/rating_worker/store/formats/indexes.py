"""Two indexes of the journal's records by account. Each is a sorted set in text order.

Landmarks are entry points into the middle of a long history, which otherwise has to be walked from
its newest record. One record in 128 is listed under each of its accounts, as an even sample.

Other games are the aborted, abandoned, computer and offline ones, which no history links to. Format
1 did not index them, so a realm from then lists its older ones only after a replay. The same set
lists each tournament's games and all corrections, under prefixes that no player id can have.
"""

from collections.abc import Mapping
from zlib import crc32

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.wire.ids import id_order

# In the database both indexes share a table, and each member begins with one of these.
LANDMARK_TAG, OTHER_GAME_TAG = b"l", b"o"
# A marker among the other games: the index covers the journal from its first page. No id is empty.
COMPLETE = b"\0"
# A tournament's game versions are listed among the other games, under this prefix and its name.
TOURNAMENT = "\n"
# The prefix of corrections. They are sorted by log id, since a recompute moves their records.
CORRECTIONS = b"\t"
_PAGES_APART = 4
RECORDS_APART = _PAGES_APART * PAGE_RECORDS


def member(player_id: str, number: int) -> bytes:
    return player_id.encode() + b"\0" + number.to_bytes(6)


def correction_at(log_id: str) -> bytes:
    """The prefix shared by the index members of the corrections that this entry brought."""
    return CORRECTIONS + b"".join(part.to_bytes(8) for part in id_order(log_id))


def numbers_in(members: list[bytes]) -> list[int]:
    return [int.from_bytes(each[-6:]) for each in members]


def landmarks_of(pages: Mapping[int, list[Record]]) -> list[bytes]:
    members: list[bytes] = []
    for page, records in pages.items():
        # A pseudo-random slot, since a fixed one would always miss some players of a round robin.
        run, place = divmod(page, _PAGES_APART)
        slot = crc32(b"%d" % run) % RECORDS_APART - place * PAGE_RECORDS
        if 0 <= slot < len(records):
            number = page * PAGE_RECORDS + slot + 1
            members += (member(player_id, number) for player_id in records[slot].previous)
    return members


def other_games_of(pages: Mapping[int, list[Record]]) -> list[bytes]:
    members = []
    for page, records in pages.items():
        for number, record in enumerate(records, page * PAGE_RECORDS + 1):
            verdict = record.verdict
            if record.kind != "game" and (record.kind != "named" or record.actor):
                members.append(correction_at(record.own_log_id) + number.to_bytes(6))
            if verdict and verdict.tournament and record.is_version:
                members.append(member(TOURNAMENT + verdict.tournament, number))
            if verdict and not verdict.moves and not verdict.in_history:
                for player_id in verdict.accounts:
                    if player_id is not None and player_id not in record.previous:
                        members.append(member(player_id, number))
    return members
