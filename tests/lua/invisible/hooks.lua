-- A hook that is set inside a hot loop sees every line and call from then on.
local support = require("support")
local show, HOT = support.show, support.HOT

local function double(value)
    return value * 2
end

for _, mask in ipairs({ "l", "c", "r" }) do
    local events, total = 0, 0
    local function count() events = events + 1 end
    local function maybe_hook(round)
        if round == HOT then
            debug.sethook(count, mask)
        end
    end
    for round = 1, HOT + 20 do
        maybe_hook(round)
        total = total + double(math.abs(round))
    end
    debug.sethook()
    show(mask, events, total)
end

local function spin(limit)
    local turns = 0
    while turns < limit do
        turns = turns + 1
    end
end
spin(HOT * 10)
show(pcall(function()
    debug.sethook(function() debug.sethook(); error("out of time", 0) end, "", 1000)
    spin(math.huge)
end))

-- A count hook stops hot code of every kind, however it repeats.
local function recurse(depth) return depth > 0 and recurse(depth - 1) + recurse(depth - 1) or 1 end
local function again(turns) if turns > 0 then return again(turns - 1) end end
local function iterate(turns) for _ in function() turns = turns - 1 return turns > 0 or nil end do end end
for _, endless in ipairs({ recurse, again, iterate }) do
    support.heat(endless, 2)
    local ticks = 0
    debug.sethook(function()
        ticks = ticks + 1
        if ticks == HOT then
            debug.sethook()
            error("stopped", 0)
        end
    end, "", 100)
    show(pcall(endless, endless == recurse and 60 or math.huge))
end

-- A count hook may start other hooks.
local calls = 0
debug.sethook(function() debug.sethook(function() calls = calls + 1 end, "c") end, "", 500)
recurse(12)
calls = 0
recurse(5)
debug.sethook()
show(calls)

-- A hook that is hot itself still sees its frame, is not hooked, and leaves other hooks working.
local lines, inner_lines, sum = {}, 0, 0
local inner = coroutine.create(function()
    while true do
        coroutine.yield()
    end
end)
debug.sethook(inner, function() inner_lines = inner_lines + 1 end, "l")
debug.sethook(function(_, line)
    assert(debug.getinfo(2, "l").currentline == line and debug.getinfo(1, "n").namewhat == "hook")
    assert(not pcall(error) and coroutine.resume(inner))
    lines[line] = (lines[line] or 0) + double(1)
end, "l")
for round = 1, HOT do
    sum = sum + double(round)
end
debug.sethook()
for line = 1, 200 do
    if lines[line] then
        show(line, lines[line])
    end
end
show(sum, inner_lines)
