-- The steps of commit.lua that announce changes of rank. They run there because only Redis knows
-- the board. The hash `ranks` holds what was last announced, so each event's old rank is the new
-- rank of that player's previous event, even across a replay.

-- A field that keeps `ranks` in being while nobody has a rank. No player id has a line break.
local PLACEHOLDER = '\n'

-- Ids from the top down, and their ranks. Equal ratings share a rank.
local function top_of(board, top)
  local rows = redis.call('ZRANGE', board, 0, 2 * top, 'REV', 'WITHSCORES')
  local ids, rank_of, first = {}, {}, 1
  while first <= top and rows[2 * first] do
    local last = first
    while rows[2 * last + 2] == rows[2 * first] do last = last + 1 end
    if last > 2 * top then break end
    for place = first, last do
      ids[place], rank_of[rows[2 * place - 1]] = rows[2 * place - 1], string.format('%d', first)
    end
    first = last + 1
  end
  return ids, rank_of
end

-- Stores a board's ranks before its first announcement, so that they are not announced as changes.
local function remember_ranks(ranks, board, top)
  if redis.call('EXISTS', ranks) == 1 then return end
  local ids, rank_of = top_of(board, tonumber(top))
  redis.call('HSET', ranks, PLACEHOLDER, 0)
  for _, id in ipairs(ids) do redis.call('HSET', ranks, id, rank_of[id]) end
end

local function announce_ranks(ranks, board, top, stream, pool, log_id, occasion)
  local ids, now = top_of(board, tonumber(top))
  local stored, was = redis.call('HGETALL', ranks), {}
  for i = 1, #stored, 2 do
    local id = stored[i]
    was[id] = stored[i + 1]
    if id ~= PLACEHOLDER and not now[id] then ids[#ids + 1] = id end
  end
  for _, id in ipairs(ids) do
    if now[id] ~= was[id] then
      local move = (was[id] or '') .. '>' .. (now[id] or '') .. occasion
      local event_id = table.concat({'rank', pool, log_id, move, id}, ':')
      local body = string.format(
        '{"type":"rank.changed","event_id":%s,"player_id":%s,"pool":"%s",'
          .. '"old_rank":%s,"new_rank":%s,"log_id":"%s"}',
        cjson.encode(event_id), cjson.encode(id), pool, was[id] or 'null', now[id] or 'null', log_id)
      redis.call('XADD', stream, '*', 'type', 'rank.changed', 'data', body)
      if now[id] then redis.call('HSET', ranks, id, now[id]) else redis.call('HDEL', ranks, id) end
    end
  end
end

