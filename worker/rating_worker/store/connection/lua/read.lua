-- Reads entries of keys.log, bounded in bytes as well as in number, which XRANGE is not.
--
-- It reads at most args.most, from args.from_id through args.through, and shortens those over
-- args.whole_bytes. Given the worker's args.group and args.position, it also describes the log.
-- Returns the entries' ids on one line, their fields, the true sizes of those that it shortened (as
-- index and size in turn), and the description.

local log, from, through = keys.log, args.from_id, args.through
local most, whole_bytes = tonumber(args.most), tonumber(args.whole_bytes)

-- Reading stops after the entry that brings the total to this many bytes.
local BATCH_BYTES = 2 * 1024 * 1024
-- The reader's memory overhead for each field, on top of the field's text.
local FIELD_BYTES = 40
-- An entry's size is known only once it is loaded, so load few at a time.
local LONGEST_STEP = 16
-- Kept from each end of a long text. Together they exceed an entry's limit, so it stays rejected.
local END_BYTES = 8200

local function ends(text)
  if #text <= 2 * END_BYTES then return text end
  return string.sub(text, 1, END_BYTES) .. '...' .. string.sub(text, -END_BYTES)
end

-- The fields that the worker needs to answer even a rejected entry.
local ALWAYS_KEPT = {'type', 'game_id', 'answer', 'traceparent'}

-- Keeps small fields whole and the two ends of large ones, each kind up to its own byte budget.
local function shortened(fields)
  local kept, left_out, room = {}, {}, {small = 32 * 1024, large = 64 * 1024}
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    local kind = #name + #value <= 1024 and 'small' or 'large'
    left_out[name] = room[kind] <= 0 and value
    if room[kind] > 0 then
      kept[#kept + 1] = ends(name)
      kept[#kept + 1] = ends(value)
      room[kind] = room[kind] - #kept[#kept - 1] - #kept[#kept]
    end
  end
  for _, name in ipairs(ALWAYS_KEPT) do
    if left_out[name] then
      kept[#kept + 1] = name
      kept[#kept + 1] = ends(left_out[name])
    end
  end
  return kept
end

local function read()
  local ids, entries, sizes, count, bytes, step = {}, {}, {}, 0, 0, 1
  while count < most do
    step = math.min(step, most - count)
    local some = redis.call('XRANGE', log, from, through, 'COUNT', step)
    for i = 1, #some do
      local fields, size = some[i][2], 0
      for j = 1, #fields do size = size + #fields[j] end
      count = count + 1
      ids[count], entries[count] = some[i][1], fields
      if size > whole_bytes then
        entries[count] = shortened(fields)
        sizes[#sizes + 1] = count - 1
        sizes[#sizes + 1] = size
      end
      bytes = bytes + size + FIELD_BYTES * #fields
      if bytes >= BATCH_BYTES then return ids, entries, sizes end
    end
    if #some < step or ids[count] == through then break end
    from, step = '(' .. ids[count], math.min(2 * step, LONGEST_STEP)
  end
  return ids, entries, sizes
end

-- Summarises the log. A plain XINFO would also send back the whole first and last entries.
local function describe(own_group, position)
  local stream = named(redis.call('XINFO', 'STREAM', log))
  local mirrored = ''
  for _, pairs in ipairs(redis.call('XINFO', 'GROUPS', log)) do
    local group = named(pairs)
    if group['name'] == own_group then mirrored = group['last-delivered-id'] end
  end
  return {
    stream['entries-added'],
    stream['length'],
    stream['first-entry'] and stream['first-entry'][1] or '',
    stream['last-generated-id'],
    mirrored,
    #redis.call('XRANGE', log, position, position),
  }
end

local found = redis.call('TYPE', log)['ok']
if found == 'none' then
  return {'', {}, {}, {0, 0, '', '0-0', '', 0}}
elseif found ~= 'stream' then
  return redis.error_reply('WRONGTYPE ' .. log .. ' is a ' .. found .. ', not a stream')
end
local ids, entries, sizes = read()
return {table.concat(ids, ' '), entries, sizes, args.group and describe(args.group, args.position) or {}}
