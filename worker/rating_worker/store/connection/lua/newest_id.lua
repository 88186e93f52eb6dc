-- The id of the last entry of keys.log at or before args.through, without sending the entry.

local entry = redis.call('XREVRANGE', keys.log, args.through, '-', 'COUNT', 1)[1]
return entry and entry[1]
