-- Appends entries, each a list of fields, to keys.log. Returns the last id and the log's
-- entries-added count. Given those two from the previous call, as args.last_id and args.added, it
-- appends nothing and returns {} if the log has lost that entry other than by trimming.

local log, last_id, added = keys.log, args.last_id, tonumber(args.added)

local function describe()
  return named(redis.call('XINFO', 'STREAM', log))
end

if last_id ~= '' then
  if redis.call('EXISTS', log) == 0 then return {} end
  local stream = describe()
  if stream['entries-added'] < added then return {} end
  local archived = stream['entries-added'] - stream['length'] >= added
  if not archived and #redis.call('XRANGE', log, last_id, last_id) == 0 then return {} end
end

for first, last in lists() do
  last_id = redis.call('XADD', log, '*', unpack(ARGV, first, last))
end
return {last_id, describe()['entries-added']}
