-- Arrays of 4,096 numbers, each made in one piece.
local LENGTH = 4096
local SIZE = LENGTH * 9
local unpack = table.unpack or unpack

local template = {}
for i = 1, LENGTH do
  template[i] = i + 0.5
end

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    pile[i] = { unpack(template) }
  end
  return pile
end
