-- Lets go of history that the database now has, in one step. Returns 0 if it did nothing.
--
-- It does not use the commit token, so no worker loses its turn to it. That is safe because a worker
-- never writes a full page again, and every read of state also reads the 'offloaded' field.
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
-- After a failover, Redis may have other history than was copied.
if args.last_page ~= '' and redis.call('HGET', journal, args.last_page) ~= args.last_page_bytes then
  return 0
end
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
