-- A hot call may meet any kind of callee, and any count of arguments and results.
local support = require("support")
local show, HOT = support.show, support.HOT

local callees = {
    function(a, b) return a + b end,
    function() end,
    function(a, b, c, d) return d, c, b, a end,
    function(...) return select("#", ...), ... end,
    function(a, ...) return math.max(a, ...) end,
    math.min,
    setmetatable({}, { __call = function(_, a) return a, a end }),
    coroutine.wrap(function(a) while true do a = coroutine.yield(a, -a) end end),
}
for _, first in ipairs(callees) do
    local call = load([[
        local callee = ...
        callee(1, 2)
        local one = callee(3, 4)
        local a, b, c = callee(5, 6, 7)
        return one, a, b, c, select("#", callee(8, 9)), callee(10, 11)]], "=call")
    support.heat(call, first)
    for _, callee in ipairs(callees) do
        show(call(callee))
    end
    support.try(call, nil)
end

local function even(n) return n == 0 or not even(n - 1) end
local function countdown(n) if n == 0 then return "done" end return countdown(n - 1) end
show(even(HOT * 10), countdown(HOT * 1000))
