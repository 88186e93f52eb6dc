-- The step of commit.lua that lets a rewritten copy of a stream take its place. The copy gets the
-- stream's counters, and its consumer groups with their consumers and pending entries.

-- A sample of each command that `inherit` sends, for the ACL check.
local function commands_to_inherit(stream, copy)
  return {
    {'XINFO', 'STREAM', stream}, {'XINFO', 'GROUPS', stream}, {'XINFO', 'CONSUMERS', stream, 'g'},
    {'XPENDING', stream, 'g'}, {'XTRIM', copy, 'MAXLEN', '0'}, {'XSETID', copy, '0'},
    {'XGROUP', 'CREATE', copy, 'g', '0'}, {'XGROUP', 'DESTROY', copy, 'g'},
    {'XGROUP', 'CREATECONSUMER', copy, 'g', 'c'}, {'XCLAIM', copy, 'g', 'c', '0', '0'},
  }
end

local function inherit_group(stream, copy, group)
  local name = group['name']
  redis.call('XGROUP', 'CREATE', copy, name, group['last-delivered-id'],
    'ENTRIESREAD', group['entries-read'] or -1)
  for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', stream, name)) do
    redis.call('XGROUP', 'CREATECONSUMER', copy, name, named(consumer)['name'])
  end
  for _, pending in ipairs(redis.call('XPENDING', stream, name, '-', '+', group['pending'])) do
    local id, consumer, idle, deliveries = unpack(pending)
    redis.call('XCLAIM', copy, name, consumer, 0, id, 'IDLE', idle, 'RETRYCOUNT', deliveries,
      'FORCE', 'JUSTID')
  end
end

local function inherit(stream, copy)
  if redis.call('EXISTS', stream) == 0 then return redis.call('UNLINK', copy) end
  local info = named(redis.call('XINFO', 'STREAM', stream))
  -- Creating a group with MKSTREAM is the only way to make an empty stream.
  redis.call('XGROUP', 'CREATE', copy, '', '0', 'MKSTREAM')
  redis.call('XGROUP', 'DESTROY', copy, '')
  -- A copy with more entries than the stream ever had would fail the next command.
  redis.call('XTRIM', copy, 'MAXLEN', info['entries-added'])
  redis.call('XSETID', copy, info['last-generated-id'], 'ENTRIESADDED', info['entries-added'],
    'MAXDELETEDID', info['max-deleted-entry-id'])
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    inherit_group(stream, copy, named(group))
  end
end

