-- Acts on the claim KEYS[1]. ARGV is the action, the caller's token, the milliseconds after which a
-- silent holder counts as dead, then the action's own arguments.
--
-- 'look' and 'take' return a live holder's command and last beat, or nothing. Any other action
-- returns nothing unless the caller holds the claim.

local claim, action, token = KEYS[1], ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] .. string.format('%03d', math.floor(time[2] / 1000))
local held = redis.call('HMGET', claim, 'token', 'command', 'beat')

if action == 'look' or action == 'take' then
  -- Either way round, since a failover may bring another clock.
  if held[1] and math.abs(now - held[3]) < tonumber(ARGV[3]) then return {held[2], held[3]} end
  if action == 'take' then
    -- After a write that cannot grow, a full Redis lets a script make others.
    redis.call('UNLINK', claim)
    redis.call('HSET', claim, 'token', token, 'command', ARGV[4], 'beat', now)
  end
  return {}
end

if held[1] ~= token then return {} end
if action == 'release' then
  redis.call('UNLINK', claim)
elseif action == 'append' then
  if ARGV[4] ~= '' then
    local stream = redis.call('XINFO', 'STREAM', KEYS[2])
    for i = 1, #stream, 2 do
      if stream[i] == 'last-generated-id' and stream[i + 1] ~= ARGV[4] then return {''} end
    end
  end
  return {redis.call('XADD', KEYS[2], '*', unpack(ARGV, 5))}
elseif action == 'beat' then
  redis.call('HDEL', claim, 'beat')
  redis.call('HSET', claim, 'beat', now)
end
return {'done'}
