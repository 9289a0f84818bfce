-- The C API, through the module in probe.c.
local show = require "show"
local probe = require "probe"

local function churn()
  for index = 1, 50 do local _ = {tostring(index)} end
  collectgarbage()
end

show(probe.shuffle(1, 2, 3, 4, 5))
for _, value in ipairs {false, 3, 3.0, 2.5, "0x10", "text", {1, 2}, print, churn, io.stdout} do
  show(probe.describe(value))
end
show(probe.describe())

local operand = setmetatable({}, {__add = function() return "sum" end, __lt = function() return 1 end,
  __concat = function() churn() return "joined" end})
for operation = 0, 13 do
  show(pcall(probe.calculate, operation, 7, 2))
  show(pcall(probe.calculate, operation, "7", 2.5))
  show(pcall(probe.calculate, operation, 1, operand))
end
for comparison = 0, 2 do
  show(probe.compare(comparison, 1, 1.0), probe.compare(comparison, "a", "b"), probe.compare(comparison, 1))
end
show(probe.compare(1, operand, 1), pcall(probe.compare, 1, 1, "2"))
show(probe.concatenate(), probe.concatenate(1), probe.concatenate("a", 1, 2.5, operand, "b"))

show(probe.hold(churn))
show(probe.build(function(index) return index % 2 == 0 and index or ("x"):rep(index) end, 150))
show(pcall(probe.build, function(index) return assert(index < 90, "stop") and ("x"):rep(99) end, 150))
show(probe.invert {"a", "b", key = "value", [2.5] = true})

local box, exchange = probe.box {"inside"}, probe.exchanger {"first"}
local references = {probe.keep {1}, probe.keep {2}}
churn()
show(probe.unbox(box))
show(pcall(probe.unbox, io.stdout))
show(exchange {"second"}, probe.release(references[1]), probe.keep "again" == references[1])
churn()
show(exchange(nil))
show(probe.release(references[2]), probe.keep(nil), tostring(box):match "^Box: 0x")

local function closable(name)
  return setmetatable({}, {__close = function() churn() show("closing", name) end})
end
show(probe.close_three_ways(closable(1), closable(2), closable(3)))
show(pcall(probe.close_three_ways, closable(1), {}, false))

local function handler(message) return "handled " .. message end
local resume = coroutine.wrap(function()
  show(probe.yield("stays", "out"))
  show(probe.call(coroutine.yield, 1, 2))
  show(probe.protect(handler, coroutine.yield, 3))
  show(probe.protect(handler, function() error(coroutine.yield(), 0) end))
  show(probe.call(probe.call, pcall, probe.yield, 4))
  show(pcall(probe.hold, coroutine.yield))
  return "done"
end)
repeat churn() until (function(...) show(...) return ... end)(resume("in", "put")) == "done"
show(probe.call(math.max, 1, 2))
show(probe.protect(handler, error, "plain", 0))
show(pcall(probe.yield, 1))

show(probe.drive(function() coroutine.yield({1}, 2) return {3} end))
show(probe.drive(function() coroutine.yield() error {4} end))
show(probe.drive(function()
  local list = {}
  list[1] = "stepped"
  return list
end, true))
show(probe.call_elsewhere(function(list) churn() list[1] = {} return list end))
show(probe.call_elsewhere(function() error("elsewhere", 0) end))
show(probe.extra_space(), probe.isolate "local t = {} for i = 1, 999 do t[i] = i .. '' end return t[999]")
show(probe.isolate "return print.x")
