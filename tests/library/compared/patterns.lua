-- Random patterns, well formed or not, on random subjects. Arguments: rounds, seed.
local show = require "show"
local rounds = tonumber(arg[1]) or 4000
math.randomseed(tonumber(arg[2]) or 1)

local function pick(choices) return choices[math.random(#choices)] end
local items = {"a", "a", "b", "ab", ".", ".", "%a", "%d", "%s", "%w", "%S", "%W", "%p", "%u", "%.",
  "[ab]", "[^a]", "[a-c1]", "[%d_]", "[]]", "[^]]", "[a-]", "[%]a]", "[\0-a]", "[^\0]", "\0", " ",
  "1", "%%", "\xe9"}
local others = {"()", "%1", "%2", "%b()", "%baa", "%f[%w]", "%f[%W]", "%f[\0]", "%f[^\0]", "$", "^"}
local faults = {"(", ")", "[", "]", "%", "[^", "[%", "%b", "%f", "%0", "*", "-", "?"}
local repeats = {"", "", "", "*", "+", "-", "?"}
local letters = {"a", "a", "a", "b", "b", "c", "1", " ", "(", ")", "\0", "_", "A", ".", "]", "\xe9"}

local function sequence(depth)
  local parts = {}
  for index = 1, math.random(depth == 0 and 5 or 2) do
    local roll = math.random(40)
    parts[index] = roll == 1 and pick(faults) or roll < 7 and pick(others)
      or roll < 14 and depth < 2 and "(" .. sequence(depth + 1) .. ")"
      or pick(items) .. pick(repeats)
  end
  return table.concat(parts)
end

local function noise()
  local alphabet, parts = "%%%[[]]()^$*+-?.abf1w\0", {}
  for index = 1, math.random(0, 10) do parts[index] = string.char(alphabet:byte(math.random(#alphabet))) end
  return table.concat(parts)
end

local function all_matches(...)
  local found = {}
  for first, second in string.gmatch(...) do found[#found + 1] = {first, second} end
  return found
end

local replacements = {"", "x", "<%0>", "%1%%", "%2%1", {a = "A", b = false, [1] = 1.5},
  function(first, second) return second and ("%s"):rep(2):format(second, first):gsub("a", "z") end}

for _ = 1, rounds do
  local pattern = pick {"", "", "", "^"} .. sequence(0) .. pick {"", "", "", "$"}
  pattern = pick {pattern, pattern, pattern, noise(), pattern .. ("[x]*y?"):rep(math.random(50))}
  for _ = 1, 2 do
    local subject = {}
    for index = 1, math.random(0, pick {4, 12, 50}) do subject[index] = pick(letters) end
    subject = table.concat(subject)
    local start = pick {1, 1, 1, 2, -3, #subject + 1, #subject + 2}
    show(pattern, subject, start, pcall(string.find, subject, pattern, start))
    show(pcall(string.match, subject, pattern))
    show(pcall(all_matches, subject, pattern, start))
    show(pcall(string.gsub, subject, pattern, pick(replacements), pick {100, 100, 2, 0}))
  end
end
