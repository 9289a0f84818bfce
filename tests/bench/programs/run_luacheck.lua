-- luacheck over the first so many of Penlight's source files.
local luacheck = require("luacheck")
local size = tonumber(arg[1])

local modules = {}
for name in ([[List Map Set Date OrderedMap array2d class comprehension config data dir func input
    lapp lexer luabalanced operator path permute pretty seq sip stringio stringx tablex template
    test text types url utils xml]]):gmatch("%S+") do
    modules[#modules + 1] = "pl." .. name
end

for index = 1, size do
    local name = modules[(index - 1) % #modules + 1]
    local file = assert(io.open(assert(package.searchpath(name, package.path))))
    local report = luacheck.check_strings({ file:read("*a") }, { std = "max" })
    file:close()
    print(name, report.warnings, report.errors)
    for _, warning in ipairs(report[1]) do
        print(warning.line, warning.column, luacheck.get_message(warning))
    end
end
