-- Tables may change while a hot loop walks them.
local support = require("support")
local show, HOT = support.show, support.HOT

local function filled(key_for)
    local t = {}
    for index = 1, HOT * 2 do
        t[key_for(index)] = index
    end
    return t
end

for _, key_for in ipairs({ math.abs, tostring, function(index) return index * 1.5 end }) do
    local t, total = filled(key_for), 0
    for key, value in pairs(t) do
        total = total + value
        t[key] = value % 3 == 0 and value + 0.5 or nil
        if value == HOT then
            collectgarbage()
        end
    end
    for _, value in next, t do
        total = total + value
    end
    show(total)
end

local function walk(change)
    local list, total = filled(math.abs), 0
    for index, value in ipairs(list) do
        total = total + value
        if index == HOT then
            change(list)
        end
    end
    show(total)
end
walk(function() end)
walk(function(list) list[HOT + 5] = nil end)
walk(function(list) list[HOT + 5] = 0.5 end)
walk(function(list) table.move(list, 1, #list, #list + 1) end)
walk(function(list) for _ = 1, HOT do table.remove(list) end end)
walk(function(list)
    setmetatable(list, { __index = function(_, index) return index < HOT * 3 and 1 or nil end })
end)

local function count(t)
    local entries = 0
    for _ in pairs(t) do
        entries = entries + 1
    end
    return entries
end
support.heat(count, { 1, 2, x = 3 })
show(count({}), count({ 1, nil, 3, [true] = 1 }), count(setmetatable({}, { __pairs = function()
    return ipairs({ 1, 2, 3, 4, 5 })
end })))

local function length_after_gap()
    local list = { 1 }
    table.remove(list)
    list[2] = 2
    return #list
end
show(length_after_gap(), support.heat(length_after_gap))

local list, alias_total = filled(math.abs), 0
local alias = list
for index = 1, HOT * 2 do
    alias[#alias + 1] = index
    alias[1] = index
    alias_total = alias_total + list[1] + #list
end
show(alias_total)
