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
