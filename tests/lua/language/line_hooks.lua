-- Line, call and return hooks see what they see in the reference.
local support = require("support")

local function trace(source)
    local chunk, events = assert(load(source, "=traced")), {}
    debug.sethook(function(event, line)
        if debug.getinfo(2, "S").short_src == "traced" then
            events[#events + 1] = line or event
        end
    end, "crl")
    chunk()
    debug.sethook()
    print(table.concat(events, " "))
end

trace("local a = 1\nif a > 1 then\na = 2\nelse\na = 3\nend")
trace("for i = 1, 2 do\nlocal f = function()\nreturn i\nend\nf()\nend")
trace("for k in pairs({1, 2}) do\nlocal x = k\nend\nreturn")
trace("local n = 0\nwhile n < 2 do\nn = n + 1\nend")
trace("local n = 0\nrepeat\nn = n + 1\nuntil n == 2")
trace("local function f(n)\nif n > 0 then\nreturn f(n - 1)\nend\nend\nf(2)")
trace("local t = {\n1,\nx = 2,\n}\nlocal s = t.x ..\nt[1]")
trace("for i = 1, 3 do end")
