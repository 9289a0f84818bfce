-- Records of three fields.
local SIZE = 96

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    pile[i] = { x = i, y = i + 0.5, alive = true }
  end
  return pile
end
