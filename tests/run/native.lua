-- `quern run --native`. Each program runs long enough for dozens of samples.
local harness = require "harness"
local equal, test, trace = harness.equal, harness.test, harness.trace

local with_module = ("package.cpath = %q; local busy = require 'busy'\n"):format(arg[1] .. "/../lib/?.so")

test("a module's C functions lie beneath the Lua frames, with lines", function()
    local sum = trace("--native", with_module .. [[
        local function caller() while os.clock() < 0.1 do busy.spin(1000000) end end
        caller()]])
    local hot = sum:self("Ns", "inner_loop")
    assert(hot > sum:self("Ns") / 2 and sum:self("Samples", "inner_loop") > 5)
    equal(sum:edge("Ns", "spin", "inner_loop", 13), hot)
    assert(sum:self("Ns", "inner_loop", 8) > hot / 2)
    assert(sum:edge("Ns", "busy.spin", "spin") >= hot and sum:edge("Ns", "caller") >= hot)
    equal(sum:calls(nil, "inner_loop"), 0)
    sum:assert_inclusive_within_total()
end)

harness.test_tiers("time is divided into layers, and counts stay as they are", function(tier)
    local source = [[
        local kept, x = {}, 0
        for index = 1, 200000 do kept[index] = { index } end
        for _ = 1, 20 do collectgarbage() end
        for index = 1, 6000000 do x = (x * 31 + index) % 1000003 end]]
    local plain = trace(tier, source)
    local sum = trace(tier .. "--native --dump-every-bb=2500000", source)
    sum:assert_same(plain, { "calls" }, true)
    equal(sum:self("Ops"), plain:self("Ops"))
    sum:assert_inclusive_within_total()
    equal(sum:inclusive("Ns", "gc_mark_major"), sum:self("MajorNs"))
    local running = sum:self "GeneratedNs" + sum:self "InterpreterNs"
    assert(running > 0 and running + sum:self "MinorNs" + sum:self "MajorNs" <= sum:self "Ns")
    if tier == "--no-jit " then
        equal(sum:self "GeneratedNs", 0)
        equal(sum:self("InterpreterNs", "interpret"), sum:self("Ns", "interpret"))
    end
    harness.contains(harness.shell "quern report out", "\ncollector: ")
end)

test("a signal inside malloc still leaves the profile", function()
    harness.write("main.lua", with_module .. [[
        busy.churn(300000); io.open("ready", "w"):close(); busy.churn(math.maxinteger)]])
    for _ = 1, 5 do
        local _, status = harness.try [[rm -f ready
            timeout -k 30 60 quern run --native --callgrind-out-file=out main.lua &
            until [ -e ready ]; do sleep 0.01; done; kill $!; wait $!]]
        equal(status, 143)
        assert(harness.parts("out")[1]:edge("Ns", "busy.churn", "churn_malloc") > 0)
    end
end)

harness.finish()
