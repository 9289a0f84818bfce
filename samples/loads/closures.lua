-- Closures, each with two variables of its own.
local SIZE = 72

local function counter(count, step)
  return function()
    count = count + step
    return count
  end
end

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    pile[i] = counter(i, 2)
  end
  return pile
end
