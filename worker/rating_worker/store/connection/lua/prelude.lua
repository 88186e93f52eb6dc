-- Prepended to every script. Unpacks what scripts.py sent into `keys`, `args` and `REST`.

-- Turns alternating names and values into a table. XINFO's replies have that form too.
local function named(list, first, last)
  local fields = {}
  for i = first or 1, last or #list, 2 do fields[list[i]] = list[i + 1] end
  return fields
end

local keys, key_number = {}, 0
for name in string.gmatch(ARGV[1], '%S+') do
  key_number = key_number + 1
  keys[name] = KEYS[key_number]
end
local REST = 3 + tonumber(ARGV[2])
local args = named(ARGV, 3, REST - 1)

-- Iterates over the length-prefixed lists in the rest of ARGV, giving each one's index range.
local function lists()
  local at = REST
  return function()
    if at > #ARGV then return nil end
    local first = at + 1
    at = first + tonumber(ARGV[at])
    return first, at - 1
  end
end

