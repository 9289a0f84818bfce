-- Random work on lists of many sizes, plain and behind metamethods, with collections in between.
local show = require "show"
math.randomseed(1)
local largest = tonumber(arg[1]) or 3000

local kinds = {
  function() return math.random(50) end,
  function() return math.random(0) end,
  function() return math.random() - 0.5 end,
  function() return ("k"):rep(math.random(0, 1) * 45) .. math.random(500) end,
  function() return "a\0" .. math.random(9) end,
  function() local n = math.random(999) return n % 2 == 0 and n or n + 0.5 end,
}

local function proxy()
  local store = {}
  return setmetatable({}, {__index = store, __newindex = store, __len = function() return #store end})
end

local function digest(list)
  local sum = 0
  for _, byte in utf8.codes(table.concat(list, ",")) do sum = sum * 31 + byte end
  return #list, sum
end

for _, size in ipairs {1, 2, 3, 17, 120, largest} do
  for _, make in ipairs(kinds) do
    for _, list in ipairs {{}, setmetatable({}, {__index = table}), proxy()} do
      for _ = 1, size do table.insert(list, make()) end
      collectgarbage("step")
      for _ = 1, 10 do
        table.insert(list, math.random(#list + 1), make())
        table.insert(list, make())
        table.remove(list, math.random(#list))
        table.move(list, math.random(#list), #list - 1, math.random(2))
      end
      show(digest(list))
      table.sort(list)
      collectgarbage("step")
      show(digest(list))
      table.sort(list, function(left, right) return left > right end)
      show(digest(table.move(list, 1, #list, 1, {})))
      show(table.remove(list), table.unpack(list, 1, 3))
    end
  end
end

-- Orders that make a naive quicksort quadratic.
for _, shape in ipairs {
  function(index) return index end,
  function(index) return -index end,
  function() return 1 end,
  function(index) return math.min(index, largest - index) end,
  function(index) return index % 7 end,
} do
  local list, copy, comparisons = {}, {}, 0
  for index = 1, largest do list[index], copy[index] = shape(index), shape(index) end
  table.sort(list)
  table.sort(copy, function(left, right) comparisons = comparisons + 1 return left < right end)
  show(digest(list), digest(copy))
  show(comparisons < 6 * largest * math.log(largest, 2))
end

-- Ties fall as in the reference, and an order may even empty the list.
local records = {}
for index = 1, 120 do records[index] = {key = math.random(5), name = index} end
table.sort(records, function(left, right) return left.key < right.key end)
show(records)
local doomed = {5, 3, 8, 1, 9, 2, 7}
show((pcall(table.sort, doomed, function(left, right)
  for index = 1, 7 do doomed[index] = nil end
  collectgarbage()
  return left < right
end)))
