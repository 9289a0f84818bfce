-- Assignments evaluate everything before they store, and adjust lists of values.
local support = require("support")
local show = support.show

local function three() return 1, 2, 3 end
local function none() end
do
    local a, b, c, d = three()
    show(a, b, c, d)
    a, b, c, d = three(), 10
    show(a, b, c, d)
    a, b, c = 0, (three())
    show(a, b, c)
    a, b = none()
    show(a, b)
    a, b, c = 1, 2, 3, show("extra values are evaluated")
    a, b, c = b, c, a
    show(a, b, c)
end
do
    local t, i = {}, 1
    local old = t
    t[i], i, t = "stored", i + 1, {}
    show(old[1], old[2], t[1], i)
    i, t[i] = 5, "at two"
    show(t[2], t[5])
end
do
    local x = 1
    local function bump() x = x + 10; return x end
    show(x + bump(), bump() + x, x .. bump())
    local t = { x, bump(), x, [x] = bump() }
    show(t[1], t[2], t[3])
end
do
    local a, b = 1, nil
    a = b or a + 1
    b = a and { a, b }
    a = { a, b[1] }
    show(a[1], a[2], b[2])
    local n = 3
    n = n > 2 and n * 2 or n
    n = not n or -n
    show(n)
end
show(#{ three(), three() }, #{ three(), (three()) }, #{ none() }, #{ n = 1, three() })
local long = load("return {" .. ("7,"):rep(700) .. "...}")(8, 9)
show(#long, long[700], long[702])
local limit <const> = 4
local text <const>, list <const> = "k", { limit }
show(limit * 2, text:upper(), list[1], (function() return limit + #text end)())
