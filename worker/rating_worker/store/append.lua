-- Appends entries to the log KEYS[1], unless it has lost the entry ARGV[1], which was its ARGV[2]th.
-- The entries follow, each as a length and its fields. Returns the same two facts of the last one.

local log, last_id, added = KEYS[1], ARGV[1], tonumber(ARGV[2])

local function describe()
  local stream, pairs = {}, redis.call('XINFO', 'STREAM', log)
  for i = 1, #pairs, 2 do stream[pairs[i]] = pairs[i + 1] end
  return stream
end

if last_id ~= '' then
  if redis.call('EXISTS', log) == 0 then return {} end
  local stream = describe()
  if stream['entries-added'] < added then return {} end
  local archived = stream['entries-added'] - stream['length'] >= added
  if not archived and #redis.call('XRANGE', log, last_id, last_id) == 0 then return {} end
end

local at = 3
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  last_id = redis.call('XADD', log, '*', unpack(ARGV, at + 1, last))
  at = last + 1
end
return {last_id, describe()['entries-added']}
