-- Applies a list of steps, all or nothing, if keys.realm holds args.token. It has no rating rules.
--
-- Each step is a verb and its arguments. A verb in lower case is defined here, and any other is a
-- Redis command. Redis keeps the writes of a script that fails midway, so all that can fail is
-- checked first.

if (redis.call('HGET', keys.realm, 'token') or '') ~= args.token then
  return 'overtaken'
end

local denied
local function check_allowed(...)
  -- fakeredis has no ACLs.
  if redis.acl_check_cmd and not redis.acl_check_cmd(...) then
    denied = table.concat({...}, ' ', 1, 2)
  end
end

-- Results are cached, since a pool's standings and its board usually have the same column of ids.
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

-- Functions by verb. If a check returns a value, the script returns it before any write.
local check, write = {}, {}

function check.absent(key)
  if redis.call('EXISTS', key) == 1 then return 'paused' end
end

function check.token(key, token)
  if redis.call('HGET', key, 'token') ~= token then return 'overtaken' end
end

-- After a failover the log may lack the batch, though the token is unchanged.
function check.entry(stream, id)
  if #redis.call('XRANGE', stream, id, id) == 0 then return 'overtaken' end
end

function check.type(key, wanted, presence)
  local found = redis.call('TYPE', key)['ok']
  if found == 'none' then
    if presence == 'required' then return 'missing ' .. key end
  elseif found ~= wanted then
    return redis.error_reply('WRONGTYPE ' .. key .. ' is a ' .. found .. ', not a ' .. wanted)
  end
end

function check.kept(key, filled, name)
  if redis.call('TYPE', key)['ok'] == 'none' and redis.call('HGET', filled, name) then
    return 'missing ' .. key
  end
end

check.track = check.kept
function write.track(key, filled, name)
  if redis.call('TYPE', key)['ok'] == 'none' then
    redis.call('HDEL', filled, name)
  else
    redis.call('HSET', filled, name, 1)
  end
end

function check.publish(stream, event_type)
  check_allowed('XADD', stream, '*', 'type', event_type)
end
function write.publish(stream, event_type, bodies)
  local call = redis.call
  for _, body in ipairs(split(bodies, '\n')) do
    call('XADD', stream, '*', 'type', event_type, 'data', body)
  end
end

function check.pairs(key, command)
  check_allowed(command, key, '0', '0')
end
function write.pairs(key, command, left_column, right_column, between)
  local lefts, rights = split(left_column, '\n'), split(right_column, between)
  -- unpack fails at 8,000 values.
  for before = 0, #lefts - 1, 2000 do
    local some = {}
    for i = 1, math.min(#lefts - before, 2000) do
      some[2 * i - 1], some[2 * i] = lefts[before + i], rights[before + i]
    end
    redis.call(command, key, unpack(some))
  end
end

function check.lines(key, command)
  check_allowed(command, key, '0')
end
function write.lines(key, command, text)
  local lines = split(text, '\n')
  for from = 1, #lines, 4000 do
    redis.call(command, key, unpack(lines, from, math.min(from + 3999, #lines)))
  end
end

-- These call ranks.lua, which is included only in a commit that has such a step.
function check.remember_ranks(ranks, board)
  check_allowed('ZRANGE', board, '0', '0')
  check_allowed('EXISTS', ranks)
  check_allowed('HSET', ranks, '0', '0')
end
function write.remember_ranks(...)
  remember_ranks(...)
end

function check.announce_ranks(ranks, board, top, stream)
  check_allowed('HGETALL', ranks)
  check_allowed('XADD', stream, '*', 'type', '')
end
function write.announce_ranks(...)
  announce_ranks(...)
end

function check.mirror(log, group, position)
  check_allowed('XGROUP', 'SETID', log, group, position)
  check_allowed('XGROUP', 'CREATE', log, group, position)
end
function write.mirror(log, group, position, consumed)
  if redis.pcall('XGROUP', 'SETID', log, group, position, 'ENTRIESREAD', consumed)['err'] then
    redis.call('XGROUP', 'CREATE', log, group, position, 'MKSTREAM', 'ENTRIESREAD', consumed)
  end
end

function check.move(source, target)
  check_allowed('RENAME', source, target)
  check_allowed('UNLINK', target)
  check_allowed('EXISTS', source)
end
function write.move(source, target)
  -- UNLINK frees the old value in the background. RENAME would block Redis while freeing it.
  redis.call('UNLINK', target)
  if redis.call('EXISTS', source) == 1 then redis.call('RENAME', source, target) end
end

-- These call inherit.lua, which is included only in a commit that has an 'inherit' step.
function check.inherit(stream, copy)
  for _, command in ipairs(commands_to_inherit(stream, copy)) do check_allowed(unpack(command)) end
end
function write.inherit(stream, copy)
  inherit(stream, copy)
end

function check.carry(source, target, after)
  check_allowed('XADD', target, '*', 'type', '')
  local newer = redis.call('XRANGE', source, '(' .. after, '+', 'COUNT', 1001)
  if #newer > 1000 then return 'paused' end
  for _, entry in ipairs(newer) do
    if #entry[2] > 7000 then return 'paused' end
  end
end
function write.carry(source, target, after)
  for _, entry in ipairs(redis.call('XRANGE', source, '(' .. after, '+')) do
    redis.call('XADD', target, entry[1], unpack(entry[2]))
  end
end

local writes = {}
for first, last in lists() do
  local verb = ARGV[first]
  if check[verb] then
    local refusal = check[verb](unpack(ARGV, first + 1, last))
    if refusal then return refusal end
  else
    check_allowed(unpack(ARGV, first, math.min(last, first + 7)))
  end
  if write[verb] or not check[verb] then writes[#writes + 1] = {first, last} end
end
if #writes == 0 then return 'done' end
check_allowed('HDEL', keys.realm, 'torn')
if denied then
  return redis.error_reply('NOPERM the commit needs ' .. denied)
end

-- A full Redis refuses a script only at its first write, and only if that write can use memory, as
-- this HSET can. The 'torn' field stays behind if the commit still fails midway. Each commit has
-- its own, since Redis can load half a commit from a torn append-only file, then later whole ones.
local torn = 'torn:' .. args.new_token
redis.call('HSET', keys.realm, torn, '1', 'token', args.new_token)
for _, step in ipairs(writes) do
  local first, last = step[1], step[2]
  if write[ARGV[first]] then
    write[ARGV[first]](unpack(ARGV, first + 1, last))
  else
    redis.call(unpack(ARGV, first, last))
  end
end
redis.call('HDEL', keys.realm, torn)
return 'done'
