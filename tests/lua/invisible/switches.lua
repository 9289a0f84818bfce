-- Hot code may yield, fail or be closed at any depth.
local support = require("support")
local show, HOT = support.show, support.HOT

local lazy = setmetatable({}, {
    __index = function(_, key) return coroutine.yield(key) end,
    __newindex = function(_, _, value) coroutine.yield(value) end,
    __add = function(_, amount) return coroutine.yield(amount) end,
    __lt = function() return coroutine.yield(1) % 2 == 0 end,
    __concat = function() return "n" .. coroutine.yield(2) end,
    __len = function() return coroutine.yield(3) end,
    __close = function() coroutine.yield(4) end,
})
local function twice(value) return coroutine.yield(value) + coroutine.yield(value * 0.5) end
local function fails(value)
    if coroutine.yield(value) % 5 == 0 then
        error(value)
    end
    return value, value
end
local function step(_, last) return last < 2 and coroutine.yield(last) and last + 1 or nil end

local thread = coroutine.create(function()
    local total, scale = 0, 1.5
    for round = 1, HOT do
        local held <close> = lazy
        total = total + twice(round) * scale + lazy[round] + (lazy + round) + #lazy
        lazy.field = total
        total = total + (lazy < held and 1 or 2) + #("a" .. round .. lazy .. "b" .. "")
        total = total + select("#", pcall(fails, round)) + select(2, xpcall(fails, math.abs, -round))
        for index in step, nil, 0 do
            total = total + index
        end
    end
    return total
end)
local count, sum = 0, 0
while coroutine.status(thread) == "suspended" do
    count = count + 1
    local succeeded, value = coroutine.resume(thread, count)
    if not succeeded then
        show(count, value)
        break
    end
    sum = sum + value
end
show(count, sum)

local outcomes = {}
for round = 1, HOT do
    local task = coroutine.create(function(...)
        local first, second = coroutine.yield(...)
        return first + second
    end)
    for turn = 1, 3 do
        local text = support.join(coroutine.resume(task, table.unpack({ 1, 2, 3 }, 1, (round + turn) % 4)))
        outcomes[text] = (outcomes[text] or 0) + 1
        if round % 50 == 0 then
            coroutine.close(task)
        end
    end
end
local lines = {}
for text, times in pairs(outcomes) do
    lines[#lines + 1] = text .. " " .. times
end
table.sort(lines)
print(table.concat(lines, "\n"))

local worker = coroutine.create(function()
    local total = 0
    for round = 1, HOT * 2 do
        total = total + round
        coroutine.yield(total)
    end
end)
local events = 0
for round = 1, HOT * 2 do
    sum = select(2, coroutine.resume(worker))
    if round == HOT then
        debug.setlocal(worker, 1, 1, 0.5)
    elseif round == HOT + 100 then
        debug.sethook(worker, function() events = events + 1 end, "l")
    end
end
show(sum, events)
