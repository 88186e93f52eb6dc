-- Prepended to the scripts that compare the ids of entries.

local function before(a, b)
  -- Ids are too long for Lua's numbers, so compare their parts as padded text.
  local function padded(id)
    local time, sequence = string.match(id, '(%d+)-(%d+)')
    return string.rep('0', 20 - #time) .. time .. string.rep('0', 20 - #sequence) .. sequence
  end
  return padded(a) < padded(b)
end
