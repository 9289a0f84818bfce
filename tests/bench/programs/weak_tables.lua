-- Weak tables: interned values, and properties attached to objects that come and go.
local random = require("random")
local size = tonumber(arg[1])

local colours = setmetatable({}, { __mode = "v" })
local function colour(red, green, blue)
    local key = red * 65536 + green * 256 + blue
    local found = colours[key]
    if not found then
        found = { red = red, green = green, blue = blue }
        colours[key] = found
    end
    return found
end

local styles = setmetatable({}, { __mode = "k" })
local function style_of(widget)
    local style = styles[widget]
    if not style then
        style = { fill = colour(widget.id % 64, random(64), random(16)), uses = 0 }
        styles[widget] = style
    end
    return style
end

local widgets, total = {}, 0
local live_count = math.ceil(size / 100)
for id = 1, live_count do
    widgets[id] = { id = id }
end
for id = live_count + 1, size do
    widgets[random(live_count)] = { id = id }
    for _ = 1, 2 do
        local style = style_of(widgets[random(live_count)])
        style.uses = style.uses + 1
        total = total + style.fill.green + style.uses
    end
end
print(("total %d"):format(total))
