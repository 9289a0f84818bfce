-- Numbers are read and written exactly as the reference does it.
local support = require("support")

for text in ([[0 -0 007 9223372036854775807 9223372036854775808 -9223372036854775808 0x10 0XfF
    0xffffffffffffffffff 1. .5 1e3 1E-3 1e+22 1e23 0.1 123456789012345678 4.35 0x.8p1 0x1p-1074
    1e309 9007199254740993.0 1e 0x . - 1e5x inf nan 1_0 --1 +5 +.5e1]]):gmatch("%S+") do
    support.show(text, tonumber(text), tonumber(" \t" .. text .. "\n"))
end
support.show(tonumber("1\0"), tonumber(""), tonumber("1 2"))

local seed = 1
local function random()
    seed = seed * 6364136223846793005 + 1442695040888963407
    return seed >> 11
end
for _ = 1, 300 do
    local number = random() / 2 ^ 53 * 10.0 ^ (random() % 24 - 7)
    local short = (random() % 2000000 - 1000000) / 1000
    print(number, short, tonumber(tostring(short)) == short, seed)
end
print(0.99999999999999, 0.999999999999999, 9999999999999.96, 1e13, 1e14, 1e15, 1e-4, 0.00009999999999999999)
print(-0.0, 1 / 0, -1 / 0, 2 ^ 63, 0.5, 100.125, 1234567890123.5, 1234567890123.25)
