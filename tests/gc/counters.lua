-- quern.counters() and quern.count(). It prints counts, which must repeat from run to run.
local quern = require("quern")

local function work(count)
  local kept = {}
  for i = 1, count do
    kept[i] = { i }
  end
  return kept, count
end

local TOTALS = { "ops", "collector_work", "barrier_hits", "collections", "minor_collections",
  "major_collections", "allocated_bytes", "promoted_bytes" }

work(100)
local last = quern.counters()
assert(last.ops > 100, "operations are counted from the start")
for round = 1, 12 do
  work(20000)
  if round % 4 == 0 then
    collectgarbage()
  end
  local now = quern.counters()
  for _, name in ipairs(TOTALS) do
    assert(math.type(now[name]) == "integer" and now[name] >= last[name], name)
  end
  assert(now.ops > last.ops + 20000 and now.allocated_bytes > last.allocated_bytes + 20000 * 48)
  assert(now.heap_bytes > 0 and now.last_collection_work <= now.collector_work)
  last = now
end
assert(last.major_collections >= 3 and last.last_collection_work > 0)

local small, kept, count = quern.count(work, 10)
assert(#kept == 10 and count == 10, "the results follow the cost")
local medium, large = quern.count(work, 1010), quern.count(work, 2010)
assert(large.ops - medium.ops == medium.ops - small.ops, "the cost is exact")
assert(quern.count(collectgarbage).major_collections >= 1)
assert(select(2, pcall(quern.count, error, "raised")) == "raised")

-- What others do while the call is suspended is not its cost; what it resumes itself is.
local function cost_with_others(others)
  local thread = coroutine.wrap(quern.count)
  thread(function()
    work(500)
    coroutine.yield()
    quern.count(coroutine.yield)
    coroutine.wrap(work)(500)
  end)
  work(others)
  thread()
  coroutine.wrap(work)(others)
  return thread()
end
cost_with_others(1)
local alone, disturbed = cost_with_others(1), cost_with_others(100000)
assert(alone.ops == disturbed.ops and alone.ops > medium.ops - small.ops)
assert(math.abs(alone.allocated_bytes - disturbed.allocated_bytes) < 20000)

print(small.ops, alone.ops, last.ops)
for _, name in ipairs(TOTALS) do
  print(name, quern.counters()[name])
end
