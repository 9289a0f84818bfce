-- Each metamethod gets its operands in order, and may yield.
local support = require("support")
local show, join = support.show, support.join

local meta = {}
for name in ("add sub mul div mod pow idiv band bor bxor shl shr unm bnot len concat eq lt le \z
              index newindex call"):gmatch("%a+") do
    meta["__" .. name] = function(...)
        print(name, join(...))
        return coroutine.isyieldable() and coroutine.yield(name) or 7
    end
end
local a, b = setmetatable({}, meta), setmetatable({}, meta)

local function operate()
    show(a + 1, 1 + a, a - 2.5, 2 - a, a * "3", 3 * a, a / b, 4 % a, a ^ 2, a // 1)
    show(a & 1, 1.5 | a, a ~ b, 1 << a, a >> 1, -a, ~a, #a)
    show(a .. "x", 1 .. a, "x" .. "y" .. a .. "z" .. 2)
    show(a == b, a ~= b, a == a, a == 1, a < b, a <= 1, a > 1, 1 >= a, 2.5 < a)
    show(a.field, a[1], a[b], a(1, nil))
    a.field, a[2] = 1, 2
    return "done"
end
operate()
local resume = coroutine.wrap(operate)
local step = 0
repeat
    step = step + 1
until resume(step) == "done"

local base = { inherited = 1 }
local middle = setmetatable({}, { __index = base, __newindex = base })
local top = setmetatable({ own = false }, { __index = middle, __newindex = middle })
top.fresh, top.own = 2, 3
show(top.inherited, rawget(top, "fresh"), base.fresh, top.own, base.own)
show("10" + 1, "0x10" * "2", "1e1" // 1, -"2", 10 .. 2.0)
local loop = {}
setmetatable(loop, { __index = loop, __newindex = loop })
support.try(function() return loop.x end)
support.try(function() loop.x = 1 end)
