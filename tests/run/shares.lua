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
    local live, young, lists = {}, {}, {}
    timed("realloc", 1, copy, live, LIVE, live)
    timed("realloc", -1, copy, live, LIVE, live)
    timed("alloc", 1, make, live, LIVE)
    timed("alloc", -1, copy, young, YOUNG, live)
    for _ = 1, ROUNDS do
        spin(SPIN)
        timed("alloc", -1, copy, young, YOUNG, live)
        timed("alloc", 1, make, young, YOUNG)
        timed("alloc", 1, function() for i = 1, LISTS do lists[i] = {} end end)
        timed("realloc", 1, fill, lists)
        timed("realloc", -1, fill, lists)
        timed("minor", 1, collectgarbage, "step")
        timed("major", 1, collectgarbage)
    end
    local total = os.clock() - start
    for kind, seconds in pairs(spent) do print(kind, seconds / total * 100) end
]]

local mixes = {
    computing = "3000000, 10000, 10000, 40, 1000, 8",
    marking = "500000, 600000, 10000, 40, 1000, 8",
    surviving = "300000, 1000, 150000, 100, 100, 8",
    growing = "100000, 1000, 1000, 150, 20000, 9",
}
local events = { alloc = "AllocNs", realloc = "ReallocNs", minor = "MinorNs", major = "MajorNs" }

for name, sizes in pairs(mixes) do
    harness.test(name, function()
        local sum = harness.trace("", program:gsub("%.%.%.", sizes, 1))
        local worst, own = 0, { traced = 100, untraced = 100 }
        local function compare(kind, traced, untraced)
            print(("      %-8s traced %5.1f%%  untraced %5.1f%%"):format(kind, traced, untraced))
            worst = math.max(worst, math.abs(traced - untraced))
            own = { traced = own.traced - traced, untraced = own.untraced - untraced }
        end
        for kind, share in harness.shell("quern-lua main.lua | sort"):gmatch "(%a+)%s+(%S+)" do
            compare(kind, sum:self(events[kind]) / sum:self("Ns") * 100, tonumber(share))
        end
        compare("program", own.traced, own.untraced)
        assert(worst <= 5, ("a share is off by %.1f points"):format(worst))
    end)
end

harness.finish()
