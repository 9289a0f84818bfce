-- Coroutines pass values both ways, through pcall and iterators.
local support = require("support")
local show, try = support.show, support.try

local thread
thread = coroutine.create(function(...)
    show(coroutine.status(thread), coroutine.yield(...))
    show(pcall(function()
        show(coroutine.yield("in pcall"))
        error("after a yield", 0)
    end))
    show(xpcall(coroutine.yield, print, "direct"))
    for value in function(_, last) return not last and coroutine.yield("iterating") or nil end do
        show(value)
    end
    coroutine.wrap(function() show(coroutine.status(thread), coroutine.resume(thread)) end)()
    return "end", nil
end)
for step = 1, 7 do
    show(coroutine.resume(thread, step, nil, "x"))
end
try(coroutine.wrap(function() error("inside") end))
try(coroutine.wrap(function() table.sort({ 1, 2, 3 }, coroutine.yield) end))
try(coroutine.yield)
show(coroutine.wrap(select)("#", 1, 2))

local function walk(depth)
    if depth > 0 then
        walk(depth - 1)
        coroutine.yield(depth)
        walk(depth - 1)
    end
end
local visited = {}
for depth in coroutine.wrap(function() walk(4) end) do
    visited[#visited + 1] = depth
end
print(table.concat(visited))
