-- Patterns: parsing, searching and rewriting the lines of a web server's log.
local random = require("random")
local word = require("words")
local size = tonumber(arg[1])

local lines = {}
for index = 1, 2000 do
    lines[index] = ('  10.%d.%d.%d - %s [%02d/Mar/2024:%02d:%02d] "%s /%s/%s.html?q=%s%%20%s&page=%d" %d %d  ')
        :format(random(255), random(255), random(255), word(), random(28), random(23), random(59),
            random(4) == 1 and "POST" or "GET", word(), word(), word(), word(), random(50),
            random(9) == 1 and 404 or 200, random(50000))
end

local function unescape(text)
    return (text:gsub("%%(%x%x)", function(digits) return string.char(tonumber(digits, 16)) end))
end

local sections, bytes, missing, letters = {}, 0, 0, 0
for step = 1, size do
    local line = lines[step % #lines + 1]:match("^%s*(.-)%s*$")
    local address, request, status, length = line:match('^([%d.]+) %- %a+ %b[] "([^"]*)" (%d+) (%d+)$')
    local section, query = request:match("^%u+ /(%w+)/[^?]*%?(.*)")
    sections[section] = (sections[section] or 0) + 1
    bytes = bytes + tonumber(length)
    if status == "404" or line:find("POST", 1, true) then
        missing = missing + #address:gsub("%d+$", "x")
    end
    for name, value in query:gmatch("([^&=]+)=([^&]*)") do
        letters = letters + #name + #unescape(value)
    end
    letters = letters + select(2, request:gsub("[aeiou]", "%0")) + line:find("%d%d:%d%d")
end
local busiest = 0
for _, count in pairs(sections) do
    busiest = math.max(busiest, count)
end
print(("%d bytes, %d missing, %d letters, busiest %d"):format(bytes, missing, letters, busiest))
