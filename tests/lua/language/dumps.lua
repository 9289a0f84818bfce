-- A dumped function runs as the original does, and a damaged dump is refused.
local support = require("support")
local show = support.show

local function original(count, ...)
    local text <const> = "a string that is too long to be interned, by some way"
    local total = 0.5
    for index = 1, count do
        total = total + index * 0x7fffffffff
    end
    local function inner() return total, #text, text == "short" end
    return select("#", ...), inner()
end
for _, strip in ipairs({ false, true }) do
    local dump = string.dump(original, strip)
    show(load(dump, "dump", "b")(3, nil, nil))
    show(load(dump, "dump", "t"))
    for length = 1, 100, 7 do
        show(load(dump:sub(1, length), "=dump"))
    end
end
support.try(load(string.dump(load("local t; return t.x"), true)))
show(load("return 1", "text", "b"))
