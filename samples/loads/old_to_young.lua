-- Stores new objects into 20,000 that live for ever, in a scattered order.
local SIZE = 80
local OWNERS, STRIDE = 20000, 7919

local owners, position = {}, 0
for i = 1, OWNERS do
  owners[i] = { id = i, latest = false }
end

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    local event = { serial = i, amount = 1.5 }
    position = (position + STRIDE) % OWNERS
    owners[position + 1].latest = event
    pile[i] = event
  end
  return pile
end
