-- Variable arguments and results keep their count, nils included.
local support = require("support")
local show = support.show

local function pass(...) return ... end
local function shift(_, ...) return select("#", ...), ... end
local function fixed(a, b, ...)
    local c, d = ...
    return a, b, c, d, (...), #{ ... }
end
show(pass())
show(pass(nil, nil))
show(shift())
show(shift(1, nil, 3, nil))
show(fixed(1))
show(fixed(1, 2, 3, 4, 5))
show(pass(pass(1, 2), pass(3, 4)))
show(select(-1, pass(1, 2, 3)), select(2, "a", "b", "c"))
support.try(select, 0)

local function grow(count, ...)
    if count == 0 then
        return select("#", ...), select(-2, ...)
    end
    return grow(count - 1, count, ...)
end
show(grow(300))
local function captured(first, ...)
    local rest = table.pack(...)
    return function() first = first + rest.n; return first end
end
show(captured(1, nil, nil)())
show(select("#", table.unpack({}, 1, 5000)), load("return ...")(1, nil))
show(setmetatable({}, { __call = shift })(1, 2))
