-- A spreadsheet: formulas are compiled with load, read cells through __index, and are recomputed
-- when what they read has changed.
local random = require("random")
local size = tonumber(arg[1])

local COLUMNS, ROWS = "ABCDEFGH", 60
local cells, reader, computed = {}, nil, 0

local function value_of(cell)
    if reader then
        cell.readers[reader] = true
    end
    if cell.value == nil then
        local outer = reader
        reader, computed = cell, computed + 1
        cell.value = cell.formula()
        reader = outer
    end
    return cell.value
end

local function invalidate(cell)
    cell.value = nil
    for other in pairs(cell.readers) do
        cell.readers[other] = nil
        invalidate(other)
    end
end

local functions = { MAX = math.max, FLOOR = math.floor }
function functions.IF(condition, yes, no) return condition and yes or no end
function functions.SUM(column, first, last)
    local sum = 0
    for row = first, last do
        sum = sum + value_of(cells[column .. row])
    end
    return sum
end

local sheet = {}
setmetatable(sheet, {
    __index = function(_, name) return functions[name] or value_of(cells[name]) end,
    __newindex = function(_, name, content)
        local cell = cells[name] or { readers = {} }
        cells[name] = cell
        invalidate(cell)
        if type(content) == "string" then
            local source = content:gsub("^=", "return "):gsub("(%u)(%d+):%u(%d+)", "'%1', %2, %3")
            cell.formula = assert(load(source, name, "t", sheet))
        else
            cell.value = content
        end
    end,
})

local FORMULAS = { "=(# + # * 3) % 1000", "=IF(# > #, #, 7)", "=MAX(#, #) + 1", "=FLOOR(SUM(@) / 4)" }
local function name_at(column, row) return COLUMNS:sub(column, column) .. row end
local function edit(column, row)
    sheet[name_at(column, row)] = column == 1 and random(1000) or FORMULAS[random(#FORMULAS)]:gsub("[#@]", function(mark)
        local first = random(ROWS - 5)
        return name_at(column - 1, first) .. (mark == "@" and ":" .. name_at(column - 1, first + 5) or "")
    end)
end

for column = 1, #COLUMNS do
    for row = 1, ROWS do
        edit(column, row)
    end
end
local total = 0
for step = 1, size do
    edit(step % 10 == 0 and random(#COLUMNS) or 1, random(ROWS))
    for row = 1, ROWS, 3 do
        total = (total + sheet[name_at(#COLUMNS, row)]) % 1000000007
    end
end
print(("total %d after %d computations"):format(total, computed))
