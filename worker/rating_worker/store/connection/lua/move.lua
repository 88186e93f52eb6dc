-- Atomically deletes history that the database now has from Redis. Returns 0 if it did nothing.
--
-- It leaves the commit token alone, so it overtakes no worker. That is safe because a worker never
-- rewrites a full page, and every read of state also reads the 'offloaded' field.
--
-- Seven lists follow the named arguments.

local realm, fingerprints, journal = keys.realm, keys.fingerprints, keys.journal
local games, event_ids, records = keys.games, keys.event_ids, args.records

local next_span = lists()
local function next_list()
  local list, first, last = {}, next_span()
  for i = first, last do list[#list + 1] = ARGV[i] end
  return list
end
local buckets, split_buckets, pages = next_list(), next_list(), next_list()
local game_ids, counted, landmark_members, other_members =
  next_list(), next_list(), next_list(), next_list()

local record = redis.call('HMGET', realm, 'generation', 'offloaded')
if redis.call('HGET', keys.claim, 'token') ~= args.token then return 0 end
if record[1] ~= args.generation or (record[2] or '') ~= args.before then return 0 end
-- After a failover, Redis's history may differ from what was copied to the database.
if args.last_page ~= '' and redis.call('HGET', journal, args.last_page) ~= args.last_page_bytes then
  return 0
end
for _, id in ipairs(counted) do
  if redis.call('SISMEMBER', event_ids, id) == 0 then return 0 end
end

-- A no-op delete: a full Redis allows a script's writes if the first one cannot use memory.
redis.call('HDEL', fingerprints, '')
-- Add before deleting, so that a failure midway loses nothing. The three empty members (no id is
-- empty) keep their keys from vanishing, since a commit treats a missing key as lost data.
if records ~= '' then
  redis.call('HSET', journal, '', '')
  redis.call('HSET', games, '', '')
  redis.call('SADD', event_ids, '')
end
for i = 1, #buckets, 2 do redis.call('HSET', fingerprints, buckets[i], buckets[i + 1]) end
redis.call('HSET', realm, 'offloaded', args.after)

for _, bucket in ipairs(split_buckets) do redis.call('HDEL', fingerprints, bucket) end
for _, page in ipairs(pages) do redis.call('HDEL', journal, page) end
for _, id in ipairs(game_ids) do
  -- A game that has a newer record stays.
  local latest = tonumber(redis.call('HGET', games, id) or '')
  if latest and latest <= tonumber(records) then redis.call('HDEL', games, id) end
end
for _, id in ipairs(counted) do redis.call('SREM', event_ids, id) end
for _, member in ipairs(landmark_members) do redis.call('ZREM', keys.landmarks, member) end
for _, member in ipairs(other_members) do redis.call('ZREM', keys.other_games, member) end
return 1
