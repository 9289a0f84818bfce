-- Numeric loops stop where they should, at the ends of the integers too.
local support = require("support")

local function span(first, last, step)
    local count, final = 0, nil
    for value = first, last, step do
        count, final = count + 1, value
        if count == 5 then break end
    end
    return count, final
end
local function up(first, last)
    local count, final = 0, nil
    for value = first, last do
        count, final = count + 1, value
        if count == 5 then break end
    end
    return count, final
end
local function down(first, last)
    local count, final = 0, nil
    for value = first, last, -3 do
        count, final = count + 1, value
        if count == 5 then break end
    end
    return count, final
end

local top, bottom = math.maxinteger, math.mininteger
local ends = { 1, 3, top - 1, top, bottom, bottom + 4, 2.5, -2.5, 1e100, -1 / 0 }
support.heat(span, 1, 3, 1)
support.heat(up, 1, 3)
support.heat(down, 9, 1)
for _, first in ipairs(ends) do
    for _, last in ipairs(ends) do
        print(support.join(up(first, last)), support.join(down(first, last)))
        for _, step in ipairs({ 2, -1, top, bottom, 0.5 }) do
            support.show(span(first, last, step))
        end
    end
end
support.show(up(1, 0 / 0))
support.try(span, 1, 2, 0)
support.try(up, 1, "x")
