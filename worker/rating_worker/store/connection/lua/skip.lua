-- Makes keys.log count args.more entries as added, and give only ids after args.through from now on.
-- It does nothing unless keys.claim holds args.token.

if redis.call('HGET', keys.claim, 'token') ~= args.token then return 0 end
if redis.call('EXISTS', keys.log) == 0 then
  -- The only way to make a stream that has no entry.
  redis.call('XGROUP', 'CREATE', keys.log, '', '0', 'MKSTREAM')
  redis.call('XGROUP', 'DESTROY', keys.log, '')
end
local stream = named(redis.call('XINFO', 'STREAM', keys.log))
local last_id = stream['last-generated-id']
if before(last_id, args.through) then last_id = args.through end
local added = string.format('%d', stream['entries-added'] + tonumber(args.more))
redis.call('XSETID', keys.log, last_id, 'ENTRIESADDED', added)
return 1
