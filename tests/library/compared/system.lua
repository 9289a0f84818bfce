-- Files, processes, dates and the search for modules.
local show = require "show"
local path = os.tmpname()
local function try(...)
  local results = table.pack(pcall(...))
  for index = 1, results.n do
    if type(results[index]) == "string" then results[index] = results[index]:gsub(path, "PATH") end
  end
  show(table.unpack(results, 1, results.n))
end

local file = assert(io.open(path, "w"))
show(file:write(12, " ", -1.5, " 0x1p4 1e", "\r\n\n", ("long"):rep(3000), "\0end\nlast") == file)
try(file.read, file)
show(file:close(), io.type(file), tostring(file), io.type(42))
try(file.write, file, "x")

file = assert(io.open(path))
show(file:read("n", "n", "*n", "n", "l"))
show(file:read("L", "l", 4, 0))
show(#file:read "l", file:read "L", file:read(0), file:read "a", file:read "l", file:read(1))
show(file:seek "cur", file:seek("set", 1), file:read(1), file:seek("end", -2), file:read(1 << 20))
try(file.seek, file, "set", -1)
try(file.read, file, "x")
try(file.write, file, "x")
file:close()
for line, next_byte in io.lines(path, "L", 1) do show(#line, next_byte) end
for _, mode in ipairs {"r+b", "a+", "rw", "", "+", "rb+"} do try(io.open, path, mode) end
try(io.lines("/"))
try(io.input, path .. "-absent")
try(io.open, path .. "-absent")
show(io.stdout:close())
io.write(1.0, " ", -0.0, " ", 10, " ", 100.0, " ", 1e100, " ", 2 ^ 63, " ", 0.5, "\n")

for _, start in ipairs {"", "\xEF\xBB\xBF", "#!/usr/bin/lua\r\n", "\xEF\xBB\xBF# comment\n", "\xEF\xBB"} do
  for _, ending in ipairs {"\n", "\r\n", "\r"} do
    local source = start .. ("local text = [[|a|b]]||return text, debug.getinfo(1).currentline"):gsub("|", ending)
    assert(io.open(path, "w")):write(source):close()
    try(dofile, path)
  end
end
assert(io.open(path, "w")):write("#!lua\n", string.dump(function() return 42 end)):close()
try(dofile, path)
try(loadfile, path, "t")
try(os.remove, path)
try(os.remove, path)
try(loadfile, path)

show(os.execute(), os.execute "exit 3")
show(os.execute "kill -TERM $$")
local pipe = io.popen "echo one; echo two; exit 2"
show(pipe:read "a", pipe:close())

show(os.date("!%Y-%m-%d %H:%M:%S %a %j %Ey %%", 86400 * 365), os.date("!*t", 1e9))
local date = {year = 2020, month = 14, day = -3, sec = 100}
show(os.date("%c", os.time(date)), date)
try(os.date, "%Ez")
try(os.time, {year = 2020})
try(os.time, {year = 1 << 40, month = 1, day = 1})
try(os.time, {year = 2020, month = "x", day = 1})
show(os.setlocale(), os.setlocale "none", os.setlocale("C", "numeric"))

show(package.config, package.searchpath("a.b", "x/?.lua;;?/?"))
package.path, package.cpath = "?.none", "?.so"
try(require, "absent.module")
package.preload.silent = function() end
try(require, "silent")
try(require, "silent")
