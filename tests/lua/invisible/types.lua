-- A variable may change its type in the middle of a hot loop.
local support = require("support")
local show, HOT = support.show, support.HOT

local boxed = setmetatable({}, { __add = function() return 1000 end, __lt = function() return true end })
for _, surprise in ipairs({ 0.5, "7", boxed, math.maxinteger, false }) do
    local step, total, smaller = 1, 0, 0
    show(pcall(function()
        for round = 1, HOT * 2 do
            total = total + step
            if type(step) ~= "string" and step < 2 then
                smaller = smaller + 1
            end
            if round == HOT then
                step = surprise
            end
        end
    end))
    show(total, smaller)
end

local values = {}
for index = 1, HOT * 2 do
    values[index] = index
end
local function sum(list)
    local total = 0
    for index = 1, #list do
        total = total + list[index]
    end
    return total
end
show(sum(values))
values[HOT + 7] = 0.25
show(sum(values))
values[HOT + 8] = "1"
show(sum(values))
values[HOT + 9] = {}
support.try(sum, values)

local a, b, c = 1, 2.0, "3"
for _ = 1, HOT * 2 + 1 do
    a, b, c = b, c, a
end
show(a, b, c)
local power = 1
for round = 1, HOT do
    power = round == HOT - 5 and power / 1 or power * 3
end
show(power)
