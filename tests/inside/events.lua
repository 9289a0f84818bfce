-- "Why is this slow?": the VM's own events, line by line.
local harness = require "harness"
local equal, shell, test, trace = harness.equal, harness.shell, harness.test, harness.trace

local reasons = { "CallExits", "ReturnExits", "PathExits", "DiscardExits", "RuntimeExits" }
local counts = { "CacheMisses", "Lookups", "Exits", "StackGrowths", "Discards", table.unpack(reasons) }

-- Line 11 meets one class, line 12 two, and line 13 twenty.
local calls = [[
local function instance(number)
    local class = { area = function(self) return self.side end }
    class.__index = class
    return setmetatable({ ["field" .. number] = true, side = number }, class)
end
local shapes, sum = {}, 0
for number = 1, 20 do shapes[number] = instance(number) end
for round = 1, 200000 do
    local one, few = shapes[1], shapes[round % 2 + 1]
    local many = shapes[round % 20 + 1]
    sum = sum + one:area()
    sum = sum + few:area()
    sum = sum + many:area()
end]]

test("a megamorphic call site tops the cache misses", function()
    local sum = trace("", (calls:gsub("return self.side", "return 1")))
    local misses = sum:self("CacheMisses", nil, 13)
    assert(misses > 200000 / 2 and misses <= 200000, misses)
    assert(sum:self "CacheMisses" - misses < misses / 50)
    assert(sum:self("Lookups", nil, 13) > math.max(sum:self("Lookups", nil, 11), sum:self("Lookups", nil, 12)))
    local first_row = shell "quern report -e CacheMisses --by=line --format=csv out":match "\n(.-)\n"
    assert(first_row:find "main%.lua[:,]13,", first_row)
end)

harness.test_tiers("without method caches every call looks its method up", function(tier)
    local cached = trace(tier, calls)
    local sum = trace(tier .. "--no-method-caches", calls)
    for line = 11, 13 do
        equal(sum:self("Lookups", nil, line), 200000)
        equal(sum:self("CacheMisses", nil, line), 200000)
    end
    sum:assert_same(cached, { "calls", "Ops", "Allocs" })
end)

test("quern diff names the look-up as the largest regression", function()
    harness.write("main.lua", [[
        local function derive(base)
            local class = setmetatable({}, base)
            class.__index = class
            for number = 1, 12 do class["method" .. number] = print end
            return class
        end
        local Base = derive()
        function Base:step(x) return x + 1 end
        local object, x = setmetatable({}, derive(derive(Base))), 0
        for _ = 1, 5000000 do x = object:step(x) end]])
    shell "quern run --native --callgrind-out-file=old main.lua"
    shell "quern run --native --callgrind-out-file=new --no-method-caches main.lua"
    harness.contains(shell "quern diff --format=csv old new":match "\n(.-)\n", "method_look_up")
end)

local eventful = [[
function Scale(x) return x end
local function depth(n) if n == 0 then return 0 end return 1 + depth(n - 1) end
local function rare(x) return x + 1 end
local sum = depth(5000)
for round = 1, 300000 do
    sum = sum + Scale(round)
    if round == 250000 then
        Scale = math.abs
    end
    if round % 20000 == 0 then
        sum = rare(sum)
    end
end]]

test("exits have reasons, and a discard names the line that caused it", function()
    local sum = trace("", eventful)
    for key, row in pairs(sum.rows) do
        local exits = 0
        for _, reason in ipairs(reasons) do
            exits = exits + row[reason]
        end
        equal(exits, row.Exits, "the sum of the reasons at " .. key)
    end
    assert(sum:self("Discards", nil, 8) > 0 and sum:self "Discards" == sum:self("Discards", nil, 8))
    assert(sum:self("PathExits", nil, 11) > 0 and sum:self "DiscardExits" > 0)
    assert(sum:self("StackGrowths", "depth") > 3)
    assert(sum:edge("CompileNs", nil, "jit_compile", 2) > 0)
    local interpreted = trace("--no-jit", eventful)
    equal(interpreted:self "Exits" + interpreted:self "Discards" + interpreted:self "CompileNs", 0)
end)

harness.test_tiers("the counts repeat exactly", function(tier)
    for _, source in ipairs { calls, eventful } do
        trace(tier, source):assert_same(trace(tier, source), counts)
    end
end)

harness.finish()
