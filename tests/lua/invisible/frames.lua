-- Errors, tracebacks and the debug library see every frame of hot code.
local support = require("support")
local show, HOT = support.show, support.HOT

local function leaf(value, action)
    local doubled = value * 2
    if action then
        action()
    end
    return doubled
end
local function middle(value, action)
    local half = value / 2
    return leaf(value, action) + half
end
local function tail(value, action)
    return middle(value, action)
end
local function loop(action)
    local total = 0
    for round = 1, HOT * 2 do
        total = total + tail(round, round == HOT + 50 and action)
    end
    return total
end

show(loop(function()
    for level = 2, 4 do
        local frame = debug.getinfo(level, "nlt")
        show(frame.name, frame.currentline, frame.istailcall)
        show(debug.getlocal(level, 1))
        show(debug.getlocal(level, 2))
    end
    show(debug.getlocal(2, 3))
    show(debug.getlocal(3, 3))
end))
show(loop(function() debug.setlocal(2, 3, 1e6) end))
for level = 1, 4 do
    support.try(loop, function() error("level " .. level, level) end)
end
print(coroutine.wrap(function()
    return select(2, xpcall(loop, debug.traceback, "not a function"))
end)())

local resume = coroutine.wrap(loop)
resume(coroutine.yield)
show(resume())

local caught = 0
for round = 1, HOT * 2 do
    local succeeded, value = pcall(middle, round % 7 == 0 and {} or round)
    caught = caught + (succeeded and value or #value)
end
show(caught)
