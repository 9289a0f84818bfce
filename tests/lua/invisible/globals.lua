-- Globals, library functions and upvalues may be replaced while hot code uses them.
local support = require("support")
local show, HOT = support.show, support.HOT

local function scenario(change)
    local environment = { scale = 2, type = type, ipairs = ipairs, math = { floor = math.floor } }
    local run = load([[
        local HOT, change = ...
        local offset = 1
        local function shifted(value) return value + offset end
        local total = 0
        for round = 1, HOT * 2 do
            total = total + shifted(math.floor(round / 2)) * scale + #type(round) + (extra or 0)
            for _, value in ipairs({ 1, 2 }) do total = total + value end
            if round == HOT + 10 then change(shifted) end
        end
        return total]], "=loop", "t", environment)
    support.try(run, HOT, function(shifted) change(environment, shifted, run) end)
end

scenario(function() end)
scenario(function(globals) globals.scale = 0.5 end)
scenario(function(globals) globals.scale = nil end)
scenario(function(globals) globals.extra = 7 end)
scenario(function(globals) rawset(globals, "type", tostring) end)
scenario(function(globals) globals.math.floor = math.ceil end)
scenario(function(globals) globals.math = { floor = math.sqrt } end)
scenario(function(globals) globals.ipairs = function() return next, { 50 } end end)
scenario(function(globals) setmetatable(globals, { __index = function() return 3 end }) end)
scenario(function(_, shifted) debug.setupvalue(shifted, 1, 1000) end)
scenario(function(_, shifted) debug.upvaluejoin(shifted, 1, function() return HOT end, 1) end)
scenario(function(globals, _, run)
    debug.setupvalue(run, 1, setmetatable({ scale = 9 }, { __index = globals }))
end)
scenario(function() debug.setlocal(3, 3, 0.25) end) -- offset
scenario(function() debug.setlocal(3, 4, math.sqrt) end) -- shifted
scenario(function() debug.setlocal(3, 5, 0.5) end) -- total

local function multiplier(factor)
    return function(value) return value * factor end
end
local function apply(operate)
    local total = 0
    for round = 1, HOT do
        total = total + operate(round)
    end
    return total
end
show(apply(multiplier(2)), apply(multiplier(3)), apply(multiplier(0.5)), apply(math.abs))
