-- Times library functions one at a time: `quern-lua library.lua [PATTERN]` prints nanoseconds per
-- operation. It also runs under lua5.4 and LuaJIT.
local unpack = table.unpack or unpack
local seed = 1
local function random(limit)
  seed = seed * 16807 % 2147483647
  return seed % limit + 1
end

local words, numerals, lines = {}, {}, {}
for index = 1, 1000 do
  local letters = {}
  for place = 1, 2 + random(8) do letters[place] = string.char(96 + random(26)) end
  words[index], numerals[index] = table.concat(letters), tostring(random(1e6) / 100)
end
for index = 1, 1000 do
  lines[index] = ("  %s = %s, %s <%d> "):format(words[index], words[random(1000)], numerals[index], index)
end
local text = table.concat(lines, "\n")
local path = os.tmpname()
local file = assert(io.open(path, "w"))
file:write(text)
file:close()
local sink = assert(io.open("/dev/null", "w"))
local escapes = {["<"] = "&lt;", [">"] = "&gt;"}
local function shuffled(make)
  local list = {}
  for index = 1, 1000 do list[index] = make(random(1000)) end
  return list
end

-- Each is the body of a loop over `i` from 1 to 1000, or does that much work when `i` is 1.
local cases = {
  {"find plain", [[result = lines[i]:find("<", 1, true)]]},
  {"find class", [[result = lines[i]:find("%d+")]]},
  {"find anchored", [[result = lines[i]:find("^%s*[%a_][%w_]*", 2)]]},
  {"match captures", [[result = lines[i]:match("(%w+)%s*=%s*(%w+)")]]},
  {"match trim", [[result = lines[i]:match("^%s*(.-)%s*$")]]},
  {"gmatch words", [[for word in lines[i]:gmatch("%a+") do result = word end]]},
  {"gmatch lines", [[if i == 1 then for line in text:gmatch("([^\n]*)\n") do result = line end end]]},
  {"gmatch lazy", [[if i == 1 then for line in text:gmatch("(.-)\n") do result = line end end]]},
  {"gsub text", [[result = lines[i]:gsub("%s+", " ")]]},
  {"gsub table", [[result = lines[i]:gsub("[<>&]", escapes)]]},
  {"gsub function", [[result = lines[i]:gsub("%a+", function(word) return #word end)]]},
  {"format integer", [[result = ("%d:%5d"):format(i, random(1e6))]]},
  {"format text", [[result = ("%s=%-12s"):format(words[i], words[1001 - i])]]},
  {"format %.2f", [[result = ("%.2f"):format(random(1e6) / 7)]]},
  {"format %g", [[result = ("%.14g"):format(random(1e6) / 7)]]},
  {"format %q", [[result = ("%q"):format(lines[i])]]},
  {"tostring integer", [[result = tostring(random(1e6))]]},
  {"tostring float", [[result = tostring(random(1e6) / 7)]]},
  {"tonumber", [[result = tonumber(numerals[i])]]},
  {"sub", [[result = lines[i]:sub(3, 3 + i % 9)]]},
  {"upper", [[result = lines[i]:upper()]]},
  {"rep", [[result = ("  "):rep(i % 16)]]},
  {"concatenate", [[result = words[i] .. ":" .. random(1e6)]]},
  {"append", [[result = (i % 50 == 1 and "" or result) .. words[i] ]]},
  {"concat short", [[result = table.concat(words, ",", i, math.min(i + 3, 1000))]]},
  {"concat long", [[if i == 1 then result = table.concat(words, " ") end]]},
  {"insert remove", [[if i == 1 then result = {} end table.insert(result, i)
                      if i % 3 == 0 then table.remove(result) end]]},
  {"queue", [[if i == 1 then result = {unpack(words, 1, 30)} end
              table.insert(result, 1, table.remove(result, 2))]]},
  {"unpack", [[result = select("#", unpack(words, 1, i % 8))]]},
  {"sort numbers", [[if i == 1 then table.sort(shuffled(function(n) return n end)) end]]},
  {"sort strings", [[if i == 1 then table.sort(shuffled(function(n) return words[n] end)) end]]},
  {"sort by order", [[if i == 1 then
     table.sort(shuffled(function(n) return {key = n} end), function(a, b) return a.key < b.key end)
   end]]},
  {"string keys", [[if i == 1 then result = {} end result[words[i] ] = i]]},
  {"sparse keys", [[if i == 1 then result = {} end result[random(1e6)] = i]]},
  {"random", [[result = math.random(100)]]},
  {"error", [[result = pcall(error, words[i])]]},
  {"write", [[sink:write(words[i], " ", i, "\n")]]},
  {"lines", [[if i == 1 then for line in io.lines(path) do result = line end end]]},
  {"load", [[result = load("local a = ... return a + " .. i)]]},
}

for _, case in ipairs(cases) do
  if case[1]:find(arg[1] or "") then
    local round = assert(load([[
      local unpack, random, words, numerals, lines, text, path, sink, escapes, shuffled = ...
      local result
      return function() for i = 1, 1000 do ]] .. case[2] .. [[ end return result end
    ]]))(unpack, random, words, numerals, lines, text, path, sink, escapes, shuffled)
    local best = math.huge
    for _ = 1, 5 do
      local start, rounds = os.clock(), 0
      repeat
        round()
        rounds = rounds + 1
      until os.clock() - start > 0.02
      best = math.min(best, (os.clock() - start) / rounds)
    end
    print(("%-18s %8.1f"):format(case[1], best * 1e6))
  end
end
os.remove(path)
