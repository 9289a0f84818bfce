-- Calls each pure library function with usual and unusual arguments, and prints results and errors.
local show = require "show"
local rounds = tonumber(arg[1]) or 150
math.randomseed(tonumber(arg[2]) or 1)

local function list() return {3, 1, 2} end
local function words() return {"b", "a", 7, "c"} end
local makers = {[list] = true, [words] = true}
local pool = table.pack(nil, true, false, 0, 1, 2, 3, -1, -2, 5, 36, 200, 2.0, 1.5, -0.0, math.abs(0 / 0),
  math.huge, math.mininteger, "", "a", "2", " 0x10 ", "1e1", "abc", "a\0b", "\u{20AC}x", "\xff",
  "%d", "%s%q", "i2", "(a)", list, list, words, words, print)

local functions = {
  _G = "assert getmetatable ipairs rawequal rawget rawlen rawset select setmetatable tonumber type",
  math = "abs acos asin ceil cos deg exp floor fmod frexp ldexp log max min modf pow rad sin "
    .. "sqrt tan tointeger type ult",
  string = "byte char find gsub len lower match pack packsize rep reverse sub unpack upper",
  table = "concat insert pack remove sort unpack",
  utf8 = "char codepoint len offset",
  coroutine = "create isyieldable status wrap",
  os = "difftime",
}

for _, library in ipairs {"_G", "math", "string", "table", "utf8", "coroutine", "os"} do
  for name in functions[library]:gmatch "%S+" do
    for _ = 1, rounds do
      local arguments, count = {}, math.random(0, 4)
      for position = 1, count do
        local value = pool[math.random(pool.n)]
        if position == 1 and library == "table" and math.random(4) > 1 then value = list end
        if makers[value] then value = value() end
        -- These would call it.
        if (name == "sort" or name == "gsub") and value == print then value = nil end
        arguments[position] = value
      end
      show(library, name, table.unpack(arguments, 1, count))
      local results = table.pack(pcall(_G[library][name], table.unpack(arguments, 1, count)))
      if name == "remove" and not results[1] then
        results[2] = results[2]:gsub("#%d", "#") -- Lua 5.4.4 blames the wrong argument.
      end
      show(table.unpack(results, 1, results.n))
      if library == "table" then show(arguments[1]) end
    end
  end
end
