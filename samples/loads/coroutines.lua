-- Coroutines that are suspended with a table in hand.
local SIZE = 1024

local function worker(id)
  local task = { id = id, steps = 0 }
  while true do
    task.steps = task.steps + 1
    coroutine.yield(task.steps)
  end
end

return function(bytes)
  local pile = {}
  for i = 1, math.ceil(bytes / SIZE) do
    pile[i] = coroutine.create(worker)
    coroutine.resume(pile[i], i)
  end
  return pile
end
