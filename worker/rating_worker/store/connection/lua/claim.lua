-- Does args.action to keys.claim, for the caller with args.token. A holder that has been silent for
-- args.patience milliseconds counts as dead. The command named in args.yields yields to any other.
--
-- 'look' and 'take' return a live holder's command and last beat, or nothing. Any other action
-- returns nothing unless the caller holds the claim.

local claim, action, token = keys.claim, args.action, args.token
local time = redis.call('TIME')
local now = time[1] .. string.format('%03d', math.floor(time[2] / 1000))
local held = redis.call('HMGET', claim, 'token', 'command', 'beat')

if action == 'look' or action == 'take' then
  -- The absolute difference, since after a failover the new server's clock may be behind.
  local is_alive = held[1] and math.abs(now - held[3]) < tonumber(args.patience)
  local gives_way = held[2] == args.yields and args.command ~= args.yields
  if is_alive and not gives_way then return {held[2], held[3]} end
  if action == 'take' then
    -- Delete first: a full Redis allows a script's writes if the first one cannot use memory.
    redis.call('UNLINK', claim)
    redis.call('HSET', claim, 'token', token, 'command', args.command, 'beat', now)
  end
  return {}
end

if held[1] ~= token then return {} end
if action == 'release' then
  redis.call('UNLINK', claim)
elseif action == 'append' then
  if args.last_id ~= '' then
    local stream = named(redis.call('XINFO', 'STREAM', keys.log))
    if stream['last-generated-id'] ~= args.last_id then return {''} end
  end
  return {redis.call('XADD', keys.log, '*', unpack(ARGV, REST))}
elseif action == 'beat' then
  redis.call('HDEL', claim, 'beat')
  redis.call('HSET', claim, 'beat', now)
end
return {'done'}
