-- Trims a little of what is older than the id ARGV[1] from the stream KEYS[1], but nothing that a
-- consumer group other than ARGV[2] has yet to acknowledge. With ARGV[3] = 0 it only looks.
-- Returns the number of entries removed, and the names of the groups that hold older ones back.
--
-- For the log, the claim KEYS[2] must hold the token ARGV[4], and the realm's record KEYS[3] is told
-- of the trim. A full Redis allows that only here, after a write that cannot grow.

local function before(a, b)
  -- Ids are too long for Lua's numbers, so compare their parts as padded text.
  local function padded(id)
    local time, sequence = string.match(id, '(%d+)-(%d+)')
    return string.rep('0', 20 - #time) .. time .. string.rep('0', 20 - #sequence) .. sequence
  end
  return padded(a) < padded(b)
end

local stream, limit, holders = KEYS[1], ARGV[1], {}
if KEYS[2] and redis.call('HGET', KEYS[2], 'token') ~= ARGV[4] then return {-1, holders} end
if redis.call('EXISTS', stream) == 0 then return {0, holders} end

for _, pairs in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
  local group = {}
  for i = 1, #pairs, 2 do group[pairs[i]] = pairs[i + 1] end
  if group['name'] ~= ARGV[2] then
    local pending = redis.call('XPENDING', stream, group['name'], '-', '+', 1)[1]
    local unread = redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
    local needed = (pending or unread or {})[1]
    if needed and before(needed, ARGV[1]) then
      holders[#holders + 1] = group['name']
      if before(needed, limit) then limit = needed end
    end
  end
end
if ARGV[3] == '0' then return {0, holders} end

-- Only an approximate trim can be bounded. Once that is done, an exact one has little left to do.
local removed = redis.call('XTRIM', stream, 'MINID', '~', limit, 'LIMIT', ARGV[3])
if removed == 0 then removed = redis.call('XTRIM', stream, 'MINID', limit) end
if KEYS[3] and removed > 0 then redis.call('HSET', KEYS[3], 'trimmed_by_archive', 1) end
return {removed, holders}
