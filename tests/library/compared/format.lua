-- Random conversions of string.format, and numbers to and from text. Arguments: rounds, seed.
local show = require "show"
math.randomseed(tonumber(arg[2]) or 1)

local function pick(choices) return choices[math.random(#choices)] end
local function integer() return math.random(0) >> math.random(0, 63) ~ -math.random(0, 1) end
local function float()
  return pick {integer() / 8, integer() / 1000, (math.random() - 0.5) * 10.0 ^ math.random(-25, 25),
    math.random(0, 9999) / 100 + 0.005, 10.0 ^ math.random(-5, 16) * (1 - 0.1 ^ math.random(20)),
    pick {0.0, -0.0, 0.5, 2.5, 1e15, 1e100, 5e-324, math.huge}}
end
local function text() return pick {"", "abc", "a\0\r1\n\"\\", ("x"):rep(120), true, 12, 1.5} end
local makers = {d = integer, i = integer, u = integer, o = integer, x = integer, X = integer,
  c = integer, a = float, e = float, f = float, g = float, G = float, s = text}

for _ = 1, tonumber(arg[1]) or 10000 do
  local letter = pick {"d", "d", "i", "o", "x", "X", "c", "a", "e", "f", "f", "f", "g", "g", "g", "G", "s"}
  local format = "<%" .. pick {"", "", "", "-", "0", "+", " ", "#", "-0", "+0"}
    .. pick {"", "", "1", "7", "30", "99"} .. pick {"", "", ".", ".0", ".2", ".5", ".14", ".25"}
    .. letter .. ">"
  local value = makers[letter]()
  show(format, value, pcall(string.format, format, value))
  show(("%q"):format(value), tonumber(tostring(value)))
end
