-- Objects with a finalizer.
local SIZE = 64
local finalized = 0

local function finalize()
  finalized = finalized + 1
end

local class = { __gc = finalize }
local function new_object()
  return setmetatable({}, class)
end

-- LuaJIT finalizes only userdata.
if newproxy then
  local model = newproxy(true)
  getmetatable(model).__gc = finalize
  function new_object()
    return newproxy(model)
  end
end

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    pile[i] = new_object()
  end
  return pile
end
