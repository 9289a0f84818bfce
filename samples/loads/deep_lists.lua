-- One linked list for each pile.
local SIZE = 72

return function(bytes)
  local list = false
  for i = 1, math.ceil(bytes / SIZE) do
    list = { value = i, rest = list }
  end
  return list
end
