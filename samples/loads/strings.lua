-- Strings that are all different: three short ones for each long one.
local SIZE = 64
local padding = ("."):rep(80)
local serial = 0

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    serial = serial + 1
    pile[i] = (i % 4 == 0 and padding or "item ") .. serial
  end
  return pile
end
