-- String building: pages of HTML and CSV by concatenation, string.format and table.concat.
local random = require("random")
local word = require("words")
local size = tonumber(arg[1])

local function element(name, class, content)
    return "<" .. name .. ' class="' .. class .. '">' .. content .. "</" .. name .. ">"
end

local function title(text)
    return text:sub(1, 1):upper() .. text:sub(2)
end

local function pad(text, width)
    return text .. string.rep(" ", width - #text)
end

local function render_page(number)
    local html, csv = { "<h1>Page " .. number .. "</h1>" }, ""
    for row = 1, 20 do
        local name, cents = title(word()) .. " " .. title(word()), random(100000)
        local price = string.format("%d.%02d", math.floor(cents / 100), cents % 100)
        local cells = element("td", "name", name) .. element("td", "price", price)
        html[#html + 1] = element("tr", row % 2 == 0 and "even" or "odd", cells)
        csv = csv .. table.concat({ tostring(row), pad(name, 30), price }, ",") .. "\n"
    end
    return table.concat(html, "\n") .. csv
end

local recent, length, checksum = {}, 0, 0
for number = 1, size do
    local page = render_page(number)
    recent[number % 500 + 1] = page
    length = length + #page
    checksum = (checksum * 31 + page:byte(random(#page))) % 1000000007
end
print(("%d bytes, checksum %d"):format(length, checksum))
