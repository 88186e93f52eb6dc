"""Tells consumers who has been erased."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rating_schemas import PlayerErased
from rating_worker.store.state.commit import Commit
from rating_worker.store.state.realm import Realm

# Redis keeps a stream in nodes of up to this size, and a trimmed entry's bytes stay in its files
# until the whole node is gone. Padding to this size ends the node, so later entries cannot keep it
# alive.
_NODE_BYTES = 4096


def announce_erased(
    commit: Commit, realm: Realm, player_ids: Sequence[str], erasure: str, position: str
) -> None:
    now = datetime.now(UTC)
    # Numbered by sorting, since a healing finds the same players in another order.
    event_ids = {id_: f"erased:{erasure}:{n}" for n, id_ in enumerate(sorted(player_ids), 1)}
    events = [
        PlayerErased(event_id=event_ids[id_], player_id=id_, log_id=position, occurred_at=now)
        for id_ in player_ids
    ]
    if events:
        bodies = "\n".join(event.model_dump_json() for event in events) + " " * _NODE_BYTES
        commit.publish(realm.changes, events[0].type, bodies.encode())
        commit.write("HDEL", realm.keys.watch, "erasing")
