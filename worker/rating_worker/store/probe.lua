-- Describes the log KEYS[1], without sending back its first and last entries as XINFO would.
-- ARGV is the worker's consumer group, and a position, from which on it returns two ids.

local function named(pairs)
  local fields = {}
  for i = 1, #pairs, 2 do fields[pairs[i]] = pairs[i + 1] end
  return fields
end

local log = KEYS[1]
local found = redis.call('TYPE', log)['ok']
if found == 'none' then
  return {0, 0, '', '0-0', '', {}}
elseif found ~= 'stream' then
  return redis.error_reply('WRONGTYPE ' .. log .. ' is a ' .. found .. ', not a stream')
end

local stream = named(redis.call('XINFO', 'STREAM', log))
local mirrored = ''
for _, pairs in ipairs(redis.call('XINFO', 'GROUPS', log)) do
  local group = named(pairs)
  if group['name'] == ARGV[1] then mirrored = group['last-delivered-id'] end
end
local ids = {}
for i, entry in ipairs(redis.call('XRANGE', log, ARGV[2], '+', 'COUNT', 2)) do ids[i] = entry[1] end
return {
  stream['entries-added'],
  stream['length'],
  stream['first-entry'] and stream['first-entry'][1] or '',
  stream['last-generated-id'],
  mirrored,
  ids,
}
