-- Hot code sees a change to a table or variable, by whatever name it was made.
local support = require("support")
local show, HOT = support.show, support.HOT

local function mix(left, right)
    local total = 0
    for round = 1, HOT do
        left.x, left[1] = round, round
        right.x, right[1], right[#right + 1] = 0.5, "2", round
        right.extra = round % 2 == 0 and round or nil
        total = total + left.x + left[1] + #left + (left.extra or 0)
    end
    return total
end
local same = { 0, x = 0 }
show(mix({ 0, x = 0 }, { 0, x = 0 }), mix(same, same))

local function by_key(key)
    local total = 0
    for round = 1, HOT do
        local point = { x = 1, y = 2 }
        point[key] = round
        total = total + point.x + point.y + #point
    end
    return total
end
show(by_key("z"), by_key("x"), by_key(1), by_key("y"), by_key(true))

local leaked
local escapes = {
    function() end,
    function(t) leaked = t end,
    function(t) leaked = ({ t })[1] end,
    function(...) leaked = select(1, ...) end,
    function(t) pcall(function() leaked = t end) end,
}
local function spoil()
    if type(leaked) == "table" then
        for index = 1, 70 do
            leaked["field" .. index] = index
        end
        leaked.x = nil
        setmetatable(leaked, { __index = function() return 1000 end })
    end
end
for _, escape in ipairs(escapes) do
    show(load([[
        local escape, spoil, HOT = ...
        local total = 0
        for round = 1, HOT do
            local fresh = { x = round }
            if round % 100 == 0 then escape(fresh) end
            local seen = fresh.x
            if round % 100 == 0 then spoil() end
            total = total + seen + fresh.x + (fresh.absent or 0)
        end
        return total]])(escape, spoil, HOT))
end

local shared = 0
local bump = coroutine.wrap(function()
    while true do
        shared = shared + 0.5
        coroutine.yield()
    end
end)
local total = 0
for round = 1, HOT * 2 do
    total = total + shared
    if round > HOT then
        bump()
    end
    total = total + shared
end
show(total)

local function maker(value)
    return function() return value end
end
local function sum(getter)
    local result = 0
    for _ = 1, HOT do
        result = result + getter()
    end
    return result
end
local first = maker(1)
show(sum(first), sum(maker(2)), sum(first))

local function probe(value) return value.size, value + 1, #value, value() end
local meta = { __index = { size = 1 }, __add = type, __len = type, __call = type }
for _, value in ipairs({ true, 5, coroutine.isyieldable }) do
    debug.setmetatable(value, meta)
    show(support.heat(probe, value))
    meta.__index = { size = meta.__index.size + 1 }
    show(probe(value))
    debug.setmetatable(value, nil)
    support.try(probe, value)
end

-- A copy of the counter lives on into the next round, though its scope ends with the loop.
local function sum_previous(count)
    local result = 0
    do
        local previous = 0
        for index = 1, count do
            result = result + previous
            previous = index
        end
    end
    return result
end
show(sum_previous(HOT), sum_previous(20000))
