-- Calls, tables, strings and garbage. The argument scales the work.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local sum = 0
for round = 1, tonumber(arg[1]) do
  local words = {}
  for index = 1, 2000 do
    words[index] = string.format("%d:%d", index * 7919 % 1009, round)
  end
  table.sort(words)
  sum = sum + fib(22) + size(tree(12)) + #table.concat(words):gsub("%d+", "<%0>")
end
print(sum)
