-- Tables keep every kind of key through growth, deletion and traversal.
local support = require("support")
local show = support.show

local function contents(t)
    local entries = {}
    for key, value in pairs(t) do
        entries[#entries + 1] = support.join(key, value)
    end
    table.sort(entries)
    print(table.concat(entries, ", "))
end

local t = { 10, 20, name = "n", [1.5] = "float", [true] = false, [-1] = 0, [2 ^ 53] = "big" }
t[3.0], t[0], t[("long key "):rep(9)] = 30, "zero", 1
contents(t)
show(#t, t[2.0], t[1 << 53], t[("long key "):rep(9)], t[false], t[0 / 0], t[nil])

local backwards = {}
for index = 40, 1, -1 do
    backwards[index] = index
end
show(#backwards)
for index = 40, 21, -1 do
    backwards[index] = nil
end
show(#backwards)

local wide = {}
for index = 1, 300 do
    wide["field" .. index] = index
end
for key, value in pairs(wide) do
    wide[key] = value % 50 == 0 and -value or nil
end
contents(wide)

local queue, head = {}, 1
for index = 1, 200 do
    queue[index] = index
    if index % 50 ~= 0 then
        queue[head], head = nil, head + 1
    end
end
contents(queue)
contents({ [1] = "keyed", "listed", [2] = "second", nil, 3 })
support.try(next, {}, "absent")
