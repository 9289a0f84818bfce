-- What must hold for any program, on seeded random ones. SEEDS=N tries more.
local generate = require "generator"
local harness = require "harness"
local equal, trace = harness.equal, harness.trace

local in_every_tier = { "Ops", "Blocks", "calls" }
local in_every_run = { "Ops", "Blocks", "calls", "Allocs", "Bytes", "Reallocs", "ReallocBytes" }

local function check_series(tier, source, whole)
    local interval = whole:self("Blocks") // 7 + 1
    local sum, parts = trace(tier .. " --dump-every-bb=" .. interval, source)
    equal(#parts, 7, "the number of parts")
    for index, part in ipairs(parts) do
        part:assert_inclusive_within_total()
        if index < #parts then
            equal(part:self("Blocks"), interval, "Blocks of part " .. index)
        end
    end
    sum:assert_same(whole, in_every_run, true)
end

local function check(seed)
    local source, first = generate(seed), nil
    for _, tier in ipairs(harness.tiers) do
        local whole = trace(tier, source)
        local printed = harness.shell("lua5.4 main.lua")
        harness.contains(harness.output, printed)
        for name, count in printed:gmatch "(f%d) (%d+)" do
            equal(whole:calls(nil, name), tonumber(count), tier .. " calls of " .. name)
        end
        whole:assert_inclusive_within_total()
        first = first or whole
        whole:assert_same(first, in_every_tier)
        check_series(tier, source, whole)
    end
end

for seed = 1, tonumber(os.getenv "SEEDS") or 12 do
    harness.test("random program " .. seed .. ".", check, seed)
end

for _, sample in ipairs { "binarytrees.lua 10", "binarytrees_lists.lua 10", "phases.lua 3000" } do
    harness.test("sample " .. sample, function()
        local name, size = sample:match "(%S+) (%d+)"
        local source = ("arg[1] = %d; dofile(%q)"):format(size, harness.here .. "/../../samples/" .. name)
        local compiled = trace("", source)
        compiled:assert_same(trace("--no-jit", source), in_every_tier)
        compiled:assert_same(trace("--dump-every-bb=30011", source), in_every_run, true)
    end)
end

harness.finish()
