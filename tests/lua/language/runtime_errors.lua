-- Runtime errors name the variable at fault, as the reference does.
local support = require("support")

for source in ([==[
return missing.field
missing.field = 1
missing()
local x; return x.y
local x; x.y = 1
local x; return x[1]
local x = {}; return x.y.z
local x = {}; x:method()
local x = {}; x.y:method()
local x = {}; return x[1].z
local x, k = {}, "key"; return x[k].z
local up; return (function() return up.x end)()
local up; return (function() return up + 1 end)()
local up; local function f() return up end; return up.x
local x = {}; return x + 1
local x = {}; return 1 - x
local x = {}; return -x
local x = {}; return 2 ^ x.y
local x = "a"; return x * 2
local x = 1.5; return x & 1
local x = {}; return ~x
local x = "1.5"; return x | 1
local x; return #x
local x; return "a" .. x
local x = {}; return x .. "a" .. "b"
local x = {}; return x < x
local x = {}; return 1 <= x
local x; return x > 1
return "1" < 2
return (first or second).field
return (1)()
return ("text")()
local t = {}; t[nil] = 1
local t = {}; t[0/0] = 1
for i = "a", 2 do end
for i = 1, {} do end
for i = 1, 2, nil do end
for i = 1, 2, 0 do end
for i = 1.0, 2, 0 do end
for k in 1 do end
local x <close> = 1
for k in next, {}, nil, 1 do end
local _ENV = {}; return x.y
local _ENV = 1; return x
return setmetatable({}, {__add = 1}) + 1
return setmetatable({}, {__name = "Point"}) + 1
return setmetatable({}, {__index = 1}).x
return io.stdout < io.stdin
error()
error({})
error("far", 2)
string.rep()
("x"):rep({})
local t = {f = string.rep}; t:f()
]==]):gmatch("[^\n]+") do
    support.run(source)
end
support.run("local a = {}\nreturn a.x\n+\n1")
support.run("local a = {}\na\n.x\n.y\n=\n1")
support.run("local t = {}\nif t.x.y\nthen end")
support.run("local t = {}\nfor k in\nt.x\ndo\nend")
