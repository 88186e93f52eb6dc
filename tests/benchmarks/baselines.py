"""What a site would write for itself.

Each drops repeats, keeps ratings, a board and history, and publishes two events a game. Neither
validates or classifies. Both read 500 entries at a time, through hiredis.
"""

import json

import redis

from tests.benchmarks.workload import CHANGES, LOG

SCORES = {"white": 1, "black": 0, "draw": 0.5}
KEYS = SEEN, RATINGS, BOARD = "seen", "ratings", "board"

SCRIPT = """
local game, ids, score = ARGV[1], {ARGV[2], ARGV[3]}, tonumber(ARGV[4])
if redis.call('SADD', KEYS[1], game) == 0 then return 0 end
local stored, old = redis.call('HMGET', KEYS[2], ids[1], ids[2]), {}
for i = 1, 2 do old[i] = stored[i] and cjson.decode(stored[i]) or {rating = 1200, games = 0} end
for i = 1, 2 do
  local mine, theirs, got = old[i], old[3 - i], i == 1 and score or 1 - score
  local k = mine.games < 15 and 40 or mine.rating >= 2000 and 10 or 20
  local delta = math.floor(k * (got - 1 / (1 + 10 ^ ((theirs.rating - mine.rating) / 400))) + 0.5)
  local rating = mine.rating + delta
  redis.call('HSET', KEYS[2], ids[i], cjson.encode({rating = rating, games = mine.games + 1}))
  redis.call('ZADD', KEYS[3], rating, ids[i])
  local change = cjson.encode({game_id = game, player_id = ids[i], opponent_id = ids[3 - i],
    old_rating = mine.rating, new_rating = rating, delta = delta, score = got,
    occurred_at = ARGV[5]})
  redis.call('LPUSH', KEYS[4 + i], change)
  redis.call('XADD', KEYS[4], '*', 'type', 'rating.changed', 'data', change)
end
return 1
"""


def _batches(client, drain):
    client.xgroup_create(LOG, "baseline", "0", mkstream=True)
    while True:
        reply = client.xreadgroup("baseline", "one", {LOG: ">"}, 500, None if drain else 500)
        if reply:
            yield [(entry_id, json.loads(fields[b"data"])) for entry_id, fields in reply[0][1]]
        elif drain:
            return


def textbook(url, drain=True):
    """XREADGROUP, then WATCH and MULTI for each game."""
    client = redis.Redis.from_url(url, protocol=2)
    with client.pipeline() as pipe:
        for batch in _batches(client, drain):
            for entry_id, game in batch:
                pipe.watch(SEEN, RATINGS)
                repeat = pipe.sismember(SEEN, game["game_id"])
                ids = game["white"], game["black"]
                stored = pipe.hmget(RATINGS, ids)
                old = [json.loads(s) if s else {"rating": 1200, "games": 0} for s in stored]
                pipe.multi()
                pipe.sadd(SEEN, game["game_id"])
                for seat in () if repeat else (0, 1):
                    _queue_seat(
                        pipe, game, ids[seat], ids[1 - seat], old[seat], old[1 - seat], seat
                    )
                pipe.xack(LOG, "baseline", entry_id)
                pipe.execute()


def _queue_seat(pipe, game, player, opponent, mine, theirs, seat):
    score = abs(seat - SCORES[game["result"]])
    k = 40 if mine["games"] < 15 else 10 if mine["rating"] >= 2000 else 20
    delta = round(k * (score - 1 / (1 + 10 ** ((theirs["rating"] - mine["rating"]) / 400))))
    rating = mine["rating"] + delta
    change = json.dumps(
        {
            "game_id": game["game_id"],
            "player_id": player,
            "opponent_id": opponent,
            "old_rating": mine["rating"],
            "new_rating": rating,
            "delta": delta,
            "score": score,
            "occurred_at": game["ended_at"],
        }
    )
    pipe.hset(RATINGS, player, json.dumps({"rating": rating, "games": mine["games"] + 1}))
    pipe.zadd(BOARD, {player: rating})
    pipe.lpush(f"history:{player}", change)
    pipe.xadd(CHANGES, {"type": "rating.changed", "data": change})


def scripted(url, drain=True):
    """The whole update in one Lua call a game, pipelined 500 at a time."""
    client = redis.Redis.from_url(url, protocol=2)
    sha = client.script_load(SCRIPT)
    for batch in _batches(client, drain):
        pipe = client.pipeline(transaction=False)
        for _, game in batch:
            white, black = game["white"], game["black"]
            keys = *KEYS, CHANGES, f"history:{white}", f"history:{black}"
            facts = game["game_id"], white, black, SCORES[game["result"]], game["ended_at"]
            pipe.evalsha(sha, len(keys), *keys, *facts)
        pipe.xack(LOG, "baseline", *(entry_id for entry_id, _ in batch))
        pipe.execute()
