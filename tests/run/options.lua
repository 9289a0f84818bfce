-- Each tracing option and client request, in each tier.
local harness = require "harness"
local equal, test_tiers, trace = harness.equal, harness.test_tiers, harness.trace

local functions = [[
    local quern = require "quern"
    local function leaf() return 1 end
    local function work(count) for _ = 1, count do leaf() end end
    local function nested(depth) if depth > 0 then nested(depth - 1) end work(1000) end
    local function fails() work(7); error "failed" end
    local function leaves() return work(5) end
    local function pauses() work(1); coroutine.yield(); work(10) end
]]

-- Each part as "TRIGGER=calls of leaf".
local function outline(options, source)
    local _, parts = trace(options, functions .. source)
    for index, part in ipairs(parts) do
        parts[index] = part.trigger:gsub("Program termination", "end") .. " " .. part:calls(nil, "leaf")
    end
    return table.concat(parts, ", ")
end

test_tiers("--dump-before and --dump-after", function(tier)
    equal(outline(tier .. "--dump-before='n?st*' --dump-after=nested", "work(3) nested(2) work(4)"),
        "--dump-before=nested 3, --dump-after=nested 3000, end 4")
end)

test_tiers("--dump-after on errors, tail calls and library functions", function(tier)
    equal(outline(tier .. "--dump-after=fails", "pcall(fails) work(1) pcall(fails)"),
        "--dump-after=fails 7, --dump-after=fails 8, end 0")
    equal(outline(tier .. "--dump-after=leaves", "leaves() work(1)"), "--dump-after=leaves 5, end 1")
    equal(outline(tier .. "--dump-after=work", "leaves() leaf()"), "--dump-after=work 5, end 1")
    equal(outline(tier .. "--dump-before=math.abs",
        "for i = 1, 3000 do leaf(); if i % 2000 == 0 then math.abs(i) end end"),
        "--dump-before=math.abs 2000, end 1000")
end)

test_tiers("--dump-after in a coroutine that is abandoned or fails", function(tier)
    equal(outline(tier .. "--dump-after=fails", "coroutine.resume(coroutine.create(fails)) work(1)"),
        "--dump-after=fails 7, end 1")
    harness.contains(outline(tier .. "--dump-after=pauses",
        "coroutine.wrap(pauses)(); local go = coroutine.wrap(pauses); go(); go(); work(3)"),
        ", end 3")
end)

test_tiers("--zero-before", function(tier)
    equal(outline(tier .. "--zero-before=work", "for count = 1, 500 do work(count) end"), "end 500")
end)

test_tiers("--toggle-collect", function(tier)
    equal(outline(tier .. "--toggle-collect=nested", "work(3) nested(2) work(4)"), "end 3000")
    equal(outline(tier .. "--toggle-collect=fails", "pcall(fails) work(100)"), "end 7")
    equal(outline(tier .. "--toggle-collect=leaves", "leaves() work(100)"), "end 5")
    equal(outline(tier .. "--toggle-collect=pauses",
        "local go = coroutine.wrap(pauses); go(); work(100); go()"), "end 11")
    equal(outline(tier .. "--toggle-collect=inside", [[
        local go = coroutine.wrap(pauses)
        local function inside() go() end
        go(); inside()]]), "end 10")
    equal(outline(tier .. "--toggle-collect=inside", [[
        local function each(action) action(1000); leaf() end
        local function inside() each(work) end
        each(inside)]]), "end 1001")
end)

test_tiers("client requests", function(tier)
    equal(outline(tier, [[
        work(1) quern.zero() work(2000) quern.dump("a\nb") quern.dump()
        quern.toggle_collect() work(4) quern.toggle_collect() work(8) quern.dump "c"
        quern.stop_instrumentation() work(16) quern.start_instrumentation() work(32)]]),
        "Client Request: a\\nb 2000, Client Request 0, Client Request: c 8, end 32")
    equal(outline(tier, "for _ = 1, 3000 do leaf(); quern.toggle_collect() end"), "end 1500")
end)

test_tiers("--collect-atstart and --instr-atstart", function(tier)
    equal(outline(tier .. "--collect-atstart=no", "work(1) quern.toggle_collect() work(2)"), "end 2")
    equal(outline(tier .. "--instr-atstart=no --dump-every-bb=100",
        "work(1000) quern.dump() quern.start_instrumentation() work(2)"), "Client Request 0, end 2")
end)

test_tiers("--dump-every-bb is exact from the start of instrumentation", function(tier)
    local _, parts = trace(tier .. "--instr-atstart=no --dump-every-bb=1000",
        functions .. "work(777) quern.start_instrumentation() work(1500)")
    equal(parts[1]:self("Blocks"), 1000)
    _, parts = trace(tier .. "--dump-every-bb=1", functions .. "nested = work(20)")
    for _, part in ipairs(parts) do
        equal(part:self("Blocks"), 1)
    end
end)

test_tiers("a series adds up when an error or an exit skips what follows a dump", function(tier)
    local source = functions .. [[
        local function last(depth)
            if depth == 0 then work(2000); coroutine.yield(); work(2000); error "failed" end
            last(depth - 1)
            leaf()
        end
        local thread = coroutine.create(last)
        coroutine.wrap(pauses)()
        coroutine.resume(thread, 5)
        work(2000)
        pcall(function() coroutine.resume(thread); work(2000); error "again"; leaf() end)
        os.exit(true)]]
    local whole = trace(tier, source)
    equal(whole:self("Ops", "last", 11), 0)
    for _, option in ipairs { "--dump-every-bb=1000", "--dump-after=work", "--dump-before=error" } do
        trace(tier .. option, source):assert_same(whole, { "Ops", "Blocks", "calls" })
    end
end)

test_tiers("a request divides the operations of a block exactly", function(tier)
    local _, parts = trace(tier, "local dump = require 'quern'.dump\ndump()\nlocal x = 1\nreturn x")
    equal(parts[1]:self("Ops", nil, 3), 0)
    equal(parts[2]:self("Ops", nil, 3), 1)
end)

harness.test("output names, compression and combined files", function()
    local whole = trace("", functions .. "nested(5)")
    harness.shell([[rm out; NAME='a b' quern run --callgrind-out-file='%q{NAME}.%p.gz' \
        --combine-dumps=yes --compress-strings=no --dump-every-bb=5000 main.lua; gzip -t a*]])
    assert(harness.files():find "^a b%.%d+%.gz main%.lua$")
    local parts = harness.parts("a*")
    assert(#parts > 2)
    require("profile").sum(parts):assert_same(whole, { "Ops", "Blocks", "calls" })
    harness.shell("rm a*; quern run main.lua")
    assert(harness.files():find "^callgrind%.out%.%d+ main%.lua$")
end)

harness.test("quern control steers a loop that calls nothing", function()
    harness.write("main.lua", "io.open('ready', 'w'):close() local n = 0 while true do n = n + 1 end")
    harness.contains(harness.shell([[
        quern run --callgrind-out-file=out main.lua & trap 'kill $!; wait' EXIT
        until [ -e ready ]; do sleep 0.01; done
        quern control $! dump one && quern control $! off && quern control $! zero &&
            quern control $! status]]), "instrumentation off")
    local parts = harness.parts("out.1 out")
    equal(parts[1].trigger, "quern control: one")
    equal(parts[2]:self("Ops"), 0)
end)

harness.test("a program can start another Lua with the first entry of arg", function()
    harness.write("main.lua", [[assert(os.execute(("%q -e 'print(6 * 7)'"):format(arg[-1])))]])
    harness.contains(harness.shell("q=$(command -v quern); PATH=/bin $q run main.lua"), "42\n")
end)

harness.finish()
