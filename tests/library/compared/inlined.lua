-- The library functions that compiled code does itself: each call site grows hot on usual
-- arguments, and then meets others. Arguments: rounds, seed.
local show = require "show"
math.randomseed(tonumber(arg[2]) or 1)
local function pick(choices) return choices[math.random(choices.n or #choices)] end

local metatables = {
  {}, {__metatable = "locked"}, {__len = function() return 2 end}, {__gc = true},
  {__index = function(_, key) return key == 4 and "inherited" or nil end},
  {__newindex = function(list, key) rawset(list, key, "intercepted") end},
  {__pairs = function() return next, {"other"} end}, {__tostring = function() return "named" end},
}
local makers = {
  i = function() return pick {1, 1, 2, 3, 0, -1, -4, 65, 255, 256, math.mininteger} end,
  f = function() return pick {0.5, 2.0, -0.0, 0.0, -2.5, 2 ^ 63, -2 ^ 63, math.huge, math.abs(0 / 0)} end,
  s = function() return pick {"abc", "abc", "", "#", "2", "\xff\0", "1e1"} end,
  t = function() return {table.unpack({"a", 2, 3.5}, 1, math.random(0, 3))} end,
  m = function() return pick(metatables) end,
  o = function() return setmetatable({10, 20, 30}, pick(metatables)) end,
  b = function() return pick(table.pack(nil, true, false)) end,
}
local kinds = {"i", "i", "f", "s", "t", "o", "b"}

-- Each function, with the kinds of its usual arguments.
local calls = [[
  assert:i,sb getmetatable:t,o,s ipairs:t,o pairs:t,o next:t rawequal:ii,tt rawget:ti,os rawlen:t,s
  select:iss,sii setmetatable:tm,om tonumber:i,f,s tostring:i,s,b type:i,t math.abs:i,f
  math.ceil:i,f math.floor:i,f math.fmod:ii,ff math.log:f math.max:ii,ff,if,iii math.min:ii,ff,fi,fff
  math.random:i,ii math.sqrt:i,f math.tointeger:i,f math.type:i,f,s string.byte:s,si,sii
  string.char:i,ii string.len:s string.sub:si,sii table.insert:ti,os,tis table.remove:t,o,ti
  table.unpack:t,o,tii
]]

for name, signatures in calls:gmatch "(%S+):(%S+)" do
  for signature in signatures:gmatch "%a+" do
    local parameters = ("a, b, c"):sub(1, 3 * #signature - 2)
    for _ = 1, tonumber(arg[1]) or 2 do
      local site = assert(load(("return function(%s) return {%s(%s)} end"):format(parameters, name, parameters), "=site"))()
      for round = 1, 90 do
        local arguments = {}
        for position = 1, #signature do
          local is_unusual = round > 40 and math.random(3) == 1
          arguments[position] = makers[is_unusual and pick(kinds) or signature:sub(position, position)]()
        end
        local succeeded, results = pcall(site, table.unpack(arguments, 1, #signature))
        if name == "table.remove" and not succeeded then
          results = results:gsub("#%d", "#") -- Lua 5.4.4 blames the wrong argument.
        elseif name == "tostring" and succeeded then
          results = results[1]:gsub("0x%x+", "")
        end
        show(name, results, arguments)
      end
    end
  end
end
