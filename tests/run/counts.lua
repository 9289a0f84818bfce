-- Calls and costs against known values, in each tier. Loops are long enough to get compiled.
local harness = require "harness"
local equal, test_tiers, trace = harness.equal, harness.test_tiers, harness.trace

test_tiers("recursion", function(tier)
    local sum = trace(tier, [[
        local function fib(n)
            if n < 2 then return n end
            return fib(n - 1) + fib(n - 2)
        end
        local is_odd
        local function is_even(n) return n == 0 or not not is_odd(n - 1) end
        function is_odd(n) return n ~= 0 and not not is_even(n - 1) end
        fib(22)
        is_even(100000)]])
    equal(sum:calls(nil, "fib"), 57313)
    equal(sum:calls("fib", "fib", 3), 57312)
    equal(sum:edge("Ops", nil, "fib"), sum:self("Ops", "fib"))
    equal(sum:calls("is_even", "is_odd"), 50000)
    equal(sum:calls("is_odd", "is_even"), 50000)
    sum:assert_inclusive_within_total()
end)

harness.test("a program that loads no module calls no nameless function", function()
    for _, row in pairs(trace("", "local list = {}").rows) do
        assert(not (row.callee or ""):find "^C function", row.callee)
    end
end)

test_tiers("methods, metamethods and the library", function(tier)
    local sum = trace(tier, [[
        local Tree = {}
        Tree.__index = Tree
        function Tree:insert(value) table.insert(self, value) end
        local function add(_, value) return math.floor(value) + 1 end
        Tree.__add = add
        local function less(left, right) return left < right end
        local function step(_, index) if index < 3000 then return index + 1 end end
        local tree = setmetatable({}, Tree)
        for index in step, nil, 0 do
            tree:insert(tree + index)
        end
        table.sort({ 2, 1 }, less)]])
    equal(sum:calls(nil, "Tree:insert", 10), 3000)
    equal(sum:calls("Tree:insert", "table.insert", 3), 3000)
    equal(sum:calls(nil, "add", 10), 3000)
    equal(sum:calls("add", "math.floor", 4), 3000)
    equal(sum:calls(nil, "step", 9), 3001)
    equal(sum:calls("table.sort", "less"), 1)
end)

test_tiers("tail calls", function(tier)
    local sum = trace(tier, [[
        local function last(n) return n + 1 end
        local function spin(n) if n == 0 then return last(n) end return spin(n - 1) end
        local function outer(n) return spin(n) end
        local function after() return 1 end
        local function driver()
            for _ = 1, 1000 do
                outer(20)
                after()
            end
        end
        driver()]])
    equal(sum:calls("driver", "outer"), 1000)
    equal(sum:calls("outer", "spin"), 1000)
    equal(sum:calls("spin", "spin"), 20000)
    equal(sum:calls("spin", "last"), 1000)
    equal(sum:calls("driver", "after"), 1000)
    equal(sum:inclusive("Ops", "driver"), sum:edge("Ops", nil, "driver"))
    equal(sum:edge("Ops", "driver", "outer"),
        sum:self("Ops", "outer") + sum:self("Ops", "spin") + sum:self("Ops", "last"))
end)

test_tiers("errors", function(tier)
    local sum = trace(tier, [[
        local function never() end
        local function fails(value)
            local result = value + 1
            local skipped = { result }
            never(skipped)
        end
        local function deep(n) if n == 0 then fails() else deep(n - 1) end end
        local function handler() return 1 end
        local function after() return 1 end
        local function driver()
            for _ = 1, 2000 do
                xpcall(deep, handler, 3)
                after()
            end
        end
        driver()]])
    equal(sum:calls("xpcall", "deep"), 2000)
    equal(sum:calls("deep", "fails"), 2000)
    equal(sum:calls(nil, "handler"), 2000)
    equal(sum:calls("driver", "after"), 2000)
    equal(sum:calls(nil, "never"), 0)
    equal(sum:self("Ops", "fails", 4) + sum:self("Ops", "fails", 5), 0, "Ops after the error")
    equal(sum:edge("Allocs", "fails", nil, 4), 0, "Allocs after the error")
    assert(sum:self("Ops", "fails", 3) >= 2000)
end)

test_tiers("stack overflow", function(tier)
    local sum = trace(tier, [[
        local depth = 0
        local function dive() depth = depth + 1; dive() end
        local function after() end
        local function driver() assert(not pcall(dive)); after() end
        driver()
        io.write("depth ", depth, "\n")]])
    local missed = sum:calls(nil, "dive") - tonumber(harness.output:match "depth (%d+)")
    assert(missed == 0 or missed == 1, missed)
    equal(sum:calls("driver", "after"), 1)
    sum:assert_inclusive_within_total()
end)

test_tiers("coroutines", function(tier)
    local sum = trace(tier, [[
        local function work() return 1 end
        local function inner(count) for _ = 1, count do work() end return coroutine.yield() end
        local function body(count) while true do count = inner(count) end end
        local thread = coroutine.create(body)
        local function light() coroutine.resume(thread, 1) end
        local function heavy() coroutine.resume(thread, 50) end
        for _ = 1, 1000 do light(); heavy() end]])
    equal(sum:calls(nil, "body"), 1)
    equal(sum:calls("body", "inner"), 2000)
    equal(sum:calls("inner", "work"), 51000)
    local work = sum:self("Ops", "work")
    assert(sum:edge("Ops", "heavy") >= work * 50 // 51)
    assert(sum:edge("Ops", "light") * 5 < sum:edge("Ops", "heavy"))
    equal(sum:edge("Ops", "light") + sum:edge("Ops", "heavy"), sum:inclusive("Ops", "body"))
    sum:assert_inclusive_within_total()
end)

test_tiers("allocation and growth", function(tier)
    local sum = trace(tier, [[
        local list = {}
        local function push(value)
            list[#list + 1] = value
        end
        local function make(index)
            return { index }
        end
        for index = 1, 100000 do push(make(index)) end
        collectgarbage()]])
    equal(sum:edge("Allocs", "make", "gc_alloc", 6), 100000)
    equal(sum:calls("make", "gc_alloc", 6), 100000)
    local growths = sum:edge("Reallocs", "push", "gc_realloc", 3)
    assert(growths >= 5 and growths <= 60, growths)
    assert(sum:calls("collectgarbage", "gc_mark_major") >= 1)
    equal(sum:self("MajorNs"), sum:inclusive("Ns", "gc_mark_major"))
    equal(sum:self("MinorNs"), sum:inclusive("Ns", "gc_mark_minor"))
end)

harness.test("an inlined function gets its own time", function()
    local sum = trace("", [[
        local function slow(x) return ((x + 1) / 3 + 2) / 5 / 7 / 9 / 11 / 13 end
        local function outer(x) return slow(x) + 1 end
        local x = 0.5
        while os.clock() < 0.2 do
            for _ = 1, 100000 do x = outer(x) end
        end]])
    assert(sum:edge("Ns", "outer", "slow", 2) > sum:self("Ns") / 2)
end)

harness.test("counts are exact when memory runs out inside an inlined call", function()
    local source = [[
        local function link(rest) return { rest } end
        local function extend(list) return link(link(list)), 1 end
        local function fill()
            local list
            while true do list = extend(list) end
        end
        for _ = 1, 3 do assert(not pcall(fill)) end]]
    local compiled = trace("--max-heap=16M", source)
    compiled:assert_same(trace("--max-heap=16M --no-jit", source), { "Ops", "Blocks", "calls" })
    compiled:assert_inclusive_within_total()
end)

test_tiers("functions of one name", function(tier)
    local sum = trace(tier, [[
        do local function twin() end twin() end
        do local function twin() end twin() twin() end
        for _ = 1, 50 do load("local function loaded() end loaded()")() end]])
    local names = {}
    for _, row in pairs(sum.rows) do
        if row.callee and row.callee:find "^twin" then
            names[row.calls] = row.callee
        end
    end
    assert(names[1] and names[2] and names[1] ~= names[2])
    equal(sum:calls(nil, "loaded"), 50)
end)

test_tiers("the first function to be called keeps a shared name", function(tier)
    local sum = trace(tier, [[
        local list = {}
        do local function twin() end list[1] = twin end
        list[1]()
        do local function twin() end twin() twin() end
        do local function rawlen() end list[1] = rawlen end
        list[1]()
        rawlen(list)]])
    equal(sum.rows["main chunk [main.lua]:6 -> rawlen"].calls, 1)
    equal(sum.rows["main chunk [main.lua]:3 -> twin"].calls, 1)
    equal(sum.rows["main chunk [main.lua]:4 -> twin [main.lua:4]"].calls, 2)
end)

harness.test("endless loading makes no endless list of functions", function()
    local sum = trace("", "for index = 1, 13000 do load('return ' .. index)() end")
    equal(sum:calls(nil, "loaded code"), 3000)
end)

harness.test("there is one main", function()
    equal(trace("", "local x = 1"):calls("main", "main chunk"), 1)
    local sum = trace("--toggle-collect=main", "local function main() return 1 end main()")
    equal(sum:calls("main chunk", "main"), 1)
    equal(sum:self("Ops"), sum.rows["main:1"].Ops)
end)

harness.finish()
