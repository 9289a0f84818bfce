-- Closures share variables, and each pass of a loop makes new ones.
local support = require("support")
local show = support.show

local function results(functions)
    local values = {}
    for index, each in ipairs(functions) do
        values[index] = each()
    end
    show(table.unpack(values))
end

local made = {}
for i = 1, 3 do
    made[#made + 1] = function() i = i + 10; return i end
    made[#made + 1] = function() return i end
end
results(made)
results(made)

made = {}
for key, value in ipairs({ "a", "b" }) do
    made[key] = function() return key .. value end
    value = value:upper()
end
local count = 0
repeat
    local copy = count
    made[#made + 1] = function() return copy end
    count = count + 1
until (function() return copy end)() == 2
::again::
local seen = count
made[#made + 1] = function() return seen end
count = count + 1
if count < 6 then goto again end
results(made)

local function counter(start)
    return function() return function() start = start + 1; return start end end
end
local factory = counter(5)
show(factory()(), factory()(), counter(0)()())

local escaped
show(pcall(function()
    local kept = "before the error"
    escaped = function() return kept end
    error("stop", 0)
end))
show(escaped())

local function factorial(n) return n < 2 and 1 or n * factorial(n - 1) end
local original = factorial
factorial = function() return -1 end
show(original(5))
for i = 1, 3 do
    show(i)
    i = i * 100
end
