-- Adds args.more to the entries-added count of keys.log, and makes its new ids follow args.through.
-- It does nothing unless keys.claim holds args.token.

if redis.call('HGET', keys.claim, 'token') ~= args.token then return 0 end
if redis.call('EXISTS', keys.log) == 0 then
  -- Creating a group with MKSTREAM is the only way to make an empty stream.
  redis.call('XGROUP', 'CREATE', keys.log, '', '0', 'MKSTREAM')
  redis.call('XGROUP', 'DESTROY', keys.log, '')
end
local stream = named(redis.call('XINFO', 'STREAM', keys.log))
local last_id = stream['last-generated-id']
if before(last_id, args.through) then last_id = args.through end
local added = string.format('%d', stream['entries-added'] + tonumber(args.more))
redis.call('XSETID', keys.log, last_id, 'ENTRIESADDED', added)
return 1
