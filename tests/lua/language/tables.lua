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

-- A work list: keys leave from the front and come back, in each part of a table.
for _, key_for in ipairs({ tostring, math.abs, function(index) return index * 1000 end }) do
    local work, size, seed = {}, 0, 1
    for round = 1, 3000 do
        seed = (seed * 1103515245 + 12345) % 2 ^ 31 // 1 | 0
        local key = round % 1000 < 400 and key_for(seed // 256 % 200 + 1) or next(work)
        if key then
            size = size + (work[key] and -1 or 1)
            work[key] = not work[key] or nil
        end
        local found = 0
        for _ in pairs(work) do
            found = found + 1
        end
        assert(found == size and (next(work) == nil) == (size == 0))
    end
    show(size)
end

-- A key far past the end of a list that once was longer.
local shrunk = {}
for index = 1, 2000 do
    shrunk[index] = index
end
for index = 2000, 3, -1 do
    shrunk[index] = nil
end
shrunk[1500] = "far"
contents(shrunk)
for index = 3, 1499 do
    shrunk[index] = index
end
show(#shrunk, shrunk[1500])

-- Constant keys and values of every type, among other items.
local limit <const> = 7
contents({ a = 1, ["b c"] = -2.5, [3] = "three", [true] = false, [1.5] = limit, gone = nil, "first",
    [limit] = (8), [2 ^ 53] = not nil, [("k"):rep(50)] = 1, nested = #{ 1, x = 2, [2] = 3 } > 0 })
support.run("return {\n a = 1,\n [nil] =\n 2\n ,\n}")
support.run("return {\n [0/0] = (\n 2\n),\n b = 1}")

-- A long list of mixed values, after some that the constructor names.
local mixed = {}
for index = 1, 500 do
    mixed[index] = ({ index, index + 0.5, "s" .. index, index % 2 == 0, mixed })[index % 5 + 1]
end
for _, last in ipairs({ 96, 97, 105, 500 }) do
    local copy = { 1, 2, 3, table.unpack(mixed, 1, last) }
    for index = 1, last do
        assert(rawequal(copy[index + 3], mixed[index]) and math.type(copy[index + 3]) == math.type(mixed[index]))
    end
    show(#copy, copy[3])
end
