-- Trims a little of what is older than args.before from keys.stream, but nothing that a
-- consumer group other than args.ignored_group has yet to acknowledge. With args.most = 0 it only looks.
-- Returns the number of entries removed, and the names of the groups that hold older ones back.
--
-- To trim the log, keys.claim must hold args.token. If keys.realm is given, it is marked as trimmed
-- by an archive. That is done here because a full Redis allows the HSET only after the XTRIM.

local stream, limit, holders = keys.stream, args.before, {}
if keys.claim and redis.call('HGET', keys.claim, 'token') ~= args.token then return {-1, holders} end
if redis.call('EXISTS', stream) == 0 then return {0, holders} end

for _, pairs in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
  local group = named(pairs)
  if group['name'] ~= args.ignored_group then
    local pending = redis.call('XPENDING', stream, group['name'], '-', '+', 1)[1]
    local unread = redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
    local needed = (pending or unread or {})[1]
    if needed and before(needed, args.before) then
      holders[#holders + 1] = group['name']
      if before(needed, limit) then limit = needed end
    end
  end
end
if args.most == '0' then return {0, holders} end

-- Only an approximate trim takes a LIMIT. Once it removes nothing, an exact trim has little to do.
local removed = redis.call('XTRIM', stream, 'MINID', '~', limit, 'LIMIT', args.most)
if removed == 0 then removed = redis.call('XTRIM', stream, 'MINID', limit) end
if keys.realm and removed > 0 then redis.call('HSET', keys.realm, 'trimmed_by_archive', 1) end
return {removed, holders}
