-- Applies a list of writes, all or nothing. It holds no rating rules.
--
-- KEYS[1] is the hash that holds the commit token; the other keys are only declared.
-- ARGV is the expected token, the new token, then steps: a length, a verb and its arguments.
-- A verb in lower case is defined here. Any other is a Redis command.
--
-- Redis keeps the writes of a script that fails midway, so all that can fail is checked first.

local realm = KEYS[1]
if (redis.call('HGET', realm, 'token') or '') ~= ARGV[1] then
  return 'overtaken'
end

local denied
local function check_allowed(...)
  -- fakeredis has no ACLs.
  if redis.acl_check_cmd and not redis.acl_check_cmd(...) then
    denied = table.concat({...}, ' ', 1, 2)
  end
end

-- Remembered, since a pool's standings and its board usually have the same column of ids.
local already_split = {}
local function split(text, separator)
  if already_split[text] then return already_split[text] end
  local find, sub = string.find, string.sub
  local found, count, from = {}, 0, 1
  while from <= #text do
    local stop = find(text, separator, from, true) or #text + 1
    count = count + 1
    found[count] = sub(text, from, stop - 1)
    from = stop + #separator
  end
  already_split[text] = found
  return found
end

local writes = {}
local at = 3
while at <= #ARGV do
  local first, last = at + 1, at + tonumber(ARGV[at])
  local verb, key, a, b = unpack(ARGV, first, first + 3)
  if verb == 'absent' then
    if redis.call('EXISTS', key) == 1 then return 'paused' end
  elseif verb == 'token' then
    if redis.call('HGET', key, 'token') ~= a then return 'overtaken' end
  elseif verb == 'entry' then
    -- After a failover the log may lack the batch, though the token is unchanged.
    if #redis.call('XRANGE', key, a, a) == 0 then return 'overtaken' end
  elseif verb == 'type' then
    local found = redis.call('TYPE', key)['ok']
    if found == 'none' then
      if b == 'required' then return 'missing ' .. key end
    elseif found ~= a then
      return redis.error_reply('WRONGTYPE ' .. key .. ' is a ' .. found .. ', not a ' .. a)
    end
  else
    if verb == 'publish' then
      check_allowed('XADD', key, '*', 'type', a)
    elseif verb == 'pairs' then
      check_allowed(a, key, '0', '0')
    elseif verb == 'lines' then
      check_allowed(a, key, '0')
    elseif verb == 'remember_ranks' then
      check_allowed('ZRANGE', a, '0', '0')
      check_allowed('EXISTS', key)
      check_allowed('HSET', key, '0', '0')
    elseif verb == 'announce_ranks' then
      check_allowed('HGETALL', key)
      check_allowed('XADD', ARGV[first + 4], '*', 'type', '')
    elseif verb == 'mirror' then
      check_allowed('XGROUP', 'SETID', key, a, b)
      check_allowed('XGROUP', 'CREATE', key, a, b)
    elseif verb == 'move' then
      check_allowed('RENAME', key, a)
      check_allowed('UNLINK', a)
      check_allowed('EXISTS', key)
    elseif verb == 'inherit' then
      for _, command in ipairs(commands_to_inherit(key, a)) do check_allowed(unpack(command)) end
    elseif verb == 'carry' then
      check_allowed('XADD', a, '*', 'type', '')
      local newer = redis.call('XRANGE', key, '(' .. b, '+', 'COUNT', 1001)
      if #newer > 1000 then return 'paused' end
      for _, entry in ipairs(newer) do
        if #entry[2] > 7000 then return 'paused' end
      end
    else
      check_allowed(unpack(ARGV, first, math.min(last, first + 7)))
    end
    writes[#writes + 1] = {first, last}
  end
  at = last + 1
end
if #writes == 0 then return 'done' end
check_allowed('HDEL', realm, 'torn')
if denied then
  return redis.error_reply('NOPERM the commit needs ' .. denied)
end

-- Redis refuses a script for lack of memory only at its first write, and only if that one can grow.
-- 'torn' exposes whatever failure still slips through.
redis.call('HSET', realm, 'torn', '1', 'token', ARGV[2])
for _, write in ipairs(writes) do
  local first, last = write[1], write[2]
  local verb, key, a, b, c = unpack(ARGV, first, first + 4)
  if verb == 'publish' then
    local call = redis.call
    for _, body in ipairs(split(b, '\n')) do
      call('XADD', key, '*', 'type', a, 'data', body)
    end
  elseif verb == 'pairs' then
    local lefts, rights = split(b, '\n'), split(c, ARGV[last])
    -- unpack fails at 8,000 values.
    for before = 0, #lefts - 1, 2000 do
      local some = {}
      for i = 1, math.min(#lefts - before, 2000) do
        some[2 * i - 1], some[2 * i] = lefts[before + i], rights[before + i]
      end
      redis.call(a, key, unpack(some))
    end
  elseif verb == 'lines' then
    local lines = split(b, '\n')
    for from = 1, #lines, 4000 do
      redis.call(a, key, unpack(lines, from, math.min(from + 3999, #lines)))
    end
  elseif verb == 'remember_ranks' then
    remember_ranks(key, a, b)
  elseif verb == 'announce_ranks' then
    announce_ranks(unpack(ARGV, first + 1, last))
  elseif verb == 'mirror' then
    if redis.pcall('XGROUP', 'SETID', key, a, b, 'ENTRIESREAD', c)['err'] then
      redis.call('XGROUP', 'CREATE', key, a, b, 'MKSTREAM', 'ENTRIESREAD', c)
    end
  elseif verb == 'move' then
    -- RENAME would free the old value while everybody waits.
    redis.call('UNLINK', a)
    if redis.call('EXISTS', key) == 1 then redis.call('RENAME', key, a) end
  elseif verb == 'inherit' then
    inherit(key, a)
  elseif verb == 'carry' then
    for _, entry in ipairs(redis.call('XRANGE', key, '(' .. b, '+')) do
      redis.call('XADD', a, entry[1], unpack(entry[2]))
    end
  else
    redis.call(unpack(ARGV, first, last))
  end
end
redis.call('HDEL', realm, 'torn')
return 'done'
