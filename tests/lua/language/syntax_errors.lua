-- Syntax errors read as they do in the reference.
local support = require("support")

for source in ([==[
x =
x = = 1
x = 1 +
x = (1
f(1,
x = {1 2}
x = {[1] 2}
x.1 = 2
x:y = 1
f() = 1
(x) = 1
x, f() = 1
x
if x end
if x then else else end
for x do end
for x = 1 do end
for 1 in x do end
while x do
repeat x()
function f(a, 1) end
function f(..., a) end
function f() return ... end
function f:a.b() end
local function f.x() end
local x <fast> = 1
local a <close>, b <close> = 1, 2
local x <const> = 1; x = 2
local x <const> = {}; function f() x = 2 end
local x <close> = nil; function x() end
return 1 x = 2
goto nowhere
do ::a:: end goto a
::a:: ::a::
goto a; local x; ::a:: print(x)
repeat goto a; local x; ::a:: until x
x = "open
x = 'bad \q'
x = "\xg0"
x = "\256"
x = "\u{80000000}"
x = [[open
x = [=open
--[[ open
x = 1e
x = 0x
x = 1..2
x = 3y
x = @
x = 1 ~= 2 !
]==]):gmatch("[^\n]+") do
    support.run(source)
end
support.run("f(\n\n1")
support.run("if x then\r\n\r\nelseif\n\r")
support.run("x = \1")
support.run("local " .. ("a,"):rep(200) .. "b")
