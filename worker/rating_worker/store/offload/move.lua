-- Lets go of history that the database now has, in one step. Returns 0 if it did nothing.
--
-- It does not use the commit token, so no worker loses its turn to it. That is safe because a worker
-- never writes a full page again, and every read of state also reads the 'offloaded' field.
--
-- ARGV is the values named below, then seven lists, each after its length.

local claim, realm, fingerprints, journal, games, event_ids, landmarks, other_games = unpack(KEYS)
local token, generation, before, after, records, last_page, last_page_bytes = unpack(ARGV, 1, 7)

local at = 8
local function next_list()
  local list = {}
  for i = 1, tonumber(ARGV[at]) do list[i] = ARGV[at + i] end
  at = at + #list + 1
  return list
end
local buckets, split_buckets, pages = next_list(), next_list(), next_list()
local game_ids, counted, landmark_members, other_members =
  next_list(), next_list(), next_list(), next_list()

local record = redis.call('HMGET', realm, 'generation', 'offloaded')
if redis.call('HGET', claim, 'token') ~= token then return 0 end
if record[1] ~= generation or (record[2] or '') ~= before then return 0 end
-- After a failover, Redis may have other history than was copied.
if last_page ~= '' and redis.call('HGET', journal, last_page) ~= last_page_bytes then return 0 end
for _, id in ipairs(counted) do
  if redis.call('SISMEMBER', event_ids, id) == 0 then return 0 end
end

-- After a write that cannot grow, a full Redis lets a script make others.
redis.call('HDEL', fingerprints, '')
-- What adds comes first, so a failure midway loses nothing. No id is empty: these three members
-- only keep their keys in being, since a commit takes a missing key for a loss.
if records ~= '' then
  redis.call('HSET', journal, '', '')
  redis.call('HSET', games, '', '')
  redis.call('SADD', event_ids, '')
end
for i = 1, #buckets, 2 do redis.call('HSET', fingerprints, buckets[i], buckets[i + 1]) end
redis.call('HSET', realm, 'offloaded', after)

for _, bucket in ipairs(split_buckets) do redis.call('HDEL', fingerprints, bucket) end
for _, page in ipairs(pages) do redis.call('HDEL', journal, page) end
for _, id in ipairs(game_ids) do
  -- A game that has a newer record stays.
  local latest = tonumber(redis.call('HGET', games, id) or '')
  if latest and latest <= tonumber(records) then redis.call('HDEL', games, id) end
end
for _, id in ipairs(counted) do redis.call('SREM', event_ids, id) end
for _, member in ipairs(landmark_members) do redis.call('ZREM', landmarks, member) end
for _, member in ipairs(other_members) do redis.call('ZREM', other_games, member) end
return 1
