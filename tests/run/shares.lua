-- A benchmark, not a test: the shares in a profile beside those that the untraced program measures.
-- Usage: lua5.4 shares.lua FOLDER_OF_PROGRAMS
local harness = require "harness"

-- The collector runs only when it is told to, so the clock can bracket each kind of work. Inside
-- the loops, allocation and growth cost what the same loop without them does not.
local program = [[
    local SPIN, LIVE, YOUNG, ROUNDS, LISTS, LENGTH = ...
    local spent = { alloc = 0, realloc = 0, minor = 0, major = 0 }
    local function timed(kind, sign, action, ...)
        local start = os.clock()
        action(...)
        spent[kind] = spent[kind] + sign * (os.clock() - start)
    end
    local function spin(count)
        local x = 1
        for i = 1, count do x = (x * 31 + i) % 1000003 end
        return x
    end
    local function make(kept, count) for i = 1, count do kept[i] = { i, i } end end
    local function copy(kept, count, old) for i = 1, count do kept[i] = old end end
    local function fill(lists)
        for _, list in ipairs(lists) do for i = 1, LENGTH do list[i] = i end end
    end

    local start = os.clock()
    collectgarbage "stop"
    local live, young, other, lists, spare = {}, {}, {}, {}, {}
    timed("realloc", 1, copy, live, LIVE, live)
    timed("realloc", -1, copy, live, LIVE, live)
    timed("alloc", 1, make, live, LIVE)
    timed("realloc", 1, copy, young, YOUNG, live)
    timed("realloc", 1, copy, other, YOUNG, live)
    for _ = 1, ROUNDS do
        spin(SPIN)
        timed("alloc", 1, function() for i = 1, LISTS do lists[i] = { nil, nil, nil, nil, nil, nil, nil, nil, nil } end end)
        timed("realloc", -1, fill, lists)
        timed("alloc", 1, function() for i = 1, LISTS do lists[i] = {} end end)
        timed("realloc", 1, fill, lists)
        timed("alloc", -2, copy, spare, LISTS, {})
        timed("alloc", 1, make, young, YOUNG)
        timed("alloc", -1, copy, other, YOUNG, {})
        timed("minor", 1, collectgarbage, "step")
        timed("major", 1, collectgarbage)
    end
    local total = os.clock() - start
    for kind, seconds in pairs(spent) do print(kind, seconds / total * 100) end
]]

local mixes = {
    computing = "3000000, 10000, 10000, 40, 1000, 8",
    marking = "500000, 600000, 10000, 120, 1000, 8",
    surviving = "300000, 1000, 150000, 100, 100, 8",
    growing = "100000, 1000, 1000, 150, 20000, 9",
}
local events = { alloc = "AllocNs", realloc = "ReallocNs", minor = "MinorNs", major = "MajorNs" }

-- The median of each share over five runs.
local function medians(measure)
    local runs, shares = {}, { program = 100 }
    for run = 1, 5 do runs[run] = measure() end
    for kind in pairs(events) do
        table.sort(runs, function(left, right) return left[kind] < right[kind] end)
        shares[kind], shares.program = runs[3][kind], shares.program - runs[3][kind]
    end
    return shares
end

for name, sizes in pairs(mixes) do
    harness.test(name, function()
        local traced = medians(function()
            local sum, shares = harness.trace("", (program:gsub("%.%.%.", sizes, 1))), {}
            for kind, event in pairs(events) do shares[kind] = sum:self(event) / sum:self "Ns" * 100 end
            return shares
        end)
        local untraced = medians(function()
            local shares = {}
            for kind, share in harness.shell("quern-lua main.lua"):gmatch "(%a+)%s+(%S+)" do
                shares[kind] = tonumber(share)
            end
            return shares
        end)
        local worst = 0
        for _, kind in ipairs { "program", "alloc", "realloc", "minor", "major" } do
            print(("      %-8s traced %5.1f%%  untraced %5.1f%%"):format(kind, traced[kind], untraced[kind]))
            worst = math.max(worst, math.abs(traced[kind] - untraced[kind]))
        end
        assert(worst <= 5, ("a share is off by %.1f points"):format(worst))
    end)
end

harness.finish()
