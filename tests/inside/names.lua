-- Compiled Lua by name, under the real Callgrind, `quern record` and in a perf map.
local harness = require "harness"
local rows = require "rows"
local equal, shell, test = harness.equal, harness.shell, harness.test

local callgrind = "valgrind -q --tool=callgrind"
local trees = harness.here:gsub("/tests/inside$", "/samples/binarytrees.lua")

local region

local function profile(tool, arguments)
    local output = shell(tool .. rows.plain .. "--callgrind-out-file=out " .. arguments)
    region = tonumber(shell "cat out*":match "%-(%x+)/lua%-code%-" or "0", 16)
    return rows.read "out*", output
end

local function is_generated(row)
    -- The objects' folder is named for the address of the JIT's region.
    local address = row.object == "???" and tonumber(row.name)
    return row.object == "[generated]" or row.object:find "/lua%-code%-" or
        address and address >= region and address < region + (128 << 20)
end

local function reaches(calls, from, wanted, seen)
    seen = seen or {}
    for callee in pairs(not seen[from] and calls[from] or {}) do
        seen[from] = true
        if callee == wanted or reaches(calls, callee, wanted, seen) then
            return true
        end
    end
    return false
end

local function check_trees(tool, options)
    local list = profile(tool, options .. " quern-lua --gc-nursery=64K " .. harness.quote(trees) .. " 11")
    local lines = { ["Tree.new"] = { 8, 9 }, ["Tree:count"] = { 12, 16 }, build = { 19, 23 }, churn = { 26, 31 } }
    local generated, named, by_line = 0, 0, {}
    for _, row in ipairs(list) do
        local range = lines[row.name]
        if range and row.callee and lines[row.callee] then
            local sites = { ["Tree:count16"] = true, build21 = true, build23 = true, churn29 = true }
            assert(sites[row.name .. row.line], row.name .. " calls from line " .. row.line)
        elseif not row.callee and is_generated(row) then
            generated = generated + row.cost
            if range and row.file == trees and row.line >= range[1] and row.line <= range[2] then
                named = named + row.cost
                by_line[row.line] = true
            end
        end
    end
    print(("      %.1f%% of %d generated instructions have Lua names"):format(100 * named / generated, generated))
    assert(named >= 0.95 * generated and generated > 1e7)
    for _, line in ipairs { 8, 9, 12, 13, 14, 16, 19, 20, 21, 23, 28, 29 } do
        assert(by_line[line], "no cost on line " .. line)
    end
    local calls = rows.graph(list)
    -- The first few nodes are made in the interpreter.
    local nodes = 8191 + 4095 + 2048 * 31 + 128 * 511
    assert(math.abs(calls.build["Tree.new"] - nodes) < 500 and math.abs(calls["Tree.new"].gc_alloc - nodes) < 500)
    assert(reaches(calls, "gc_alloc", "gc_mark_minor"))
    assert(shell "quern report out":find "\nminor ")
end

test("binary trees under Callgrind, in parts", check_trees, callgrind, "--dump-every-bb=1000000")
test("binary trees under quern record", check_trees, "quern record", "")

test("the runtime's functions lie beneath the Lua function", function()
    harness.write("main.lua", [[
        local function grow() local list = {} for i = 1, 100000 do list[i] = { i } end end
        local function tidy() for _ = 1, 2 do collectgarbage() end end
        local A, B = { new = function() return 1 end },
                     { new = function() return 2 end }
        grow() tidy() A.new() B.new()]])
    local list = profile(callgrind, "quern-lua --jit-eager main.lua")
    local calls = rows.graph(list)
    for _, name in ipairs { "gc_alloc", "gc_realloc", "gc_mark_minor" } do
        assert(reaches(calls, "grow", name), name)
    end
    assert(reaches(calls, "tidy", "gc_mark_major") and calls.tidy.base_collectgarbage)
    assert(calls.jit_run.new and calls.jit_run["new [main.lua:4]"], "two functions of one name are one")
end)

test("3,000 hot functions with coroutines and tail calls get no invented edges", function()
    shell "lua5.4 $HERE/many_functions.lua 3000 > many.lua"
    local list, output = profile(callgrind, "quern-lua many.lua")
    equal(output, "450000\n")
    local is_lua, compiled, edges, costs = {}, 0, 0, { [true] = 0, [false] = 0 }
    for _, row in ipairs(list) do
        if is_generated(row) and row.name ~= "gc_alloc" then
            local number = tonumber(row.name:match "^F%.f(%d+)$")
            assert(row.file:find "/many.lua$", row.name)
            -- A few instructions of the shared stubs count as a part of the function, on no line.
            assert(not number or row.line == number + 1 or row.line == 0, "the line of " .. row.name)
            costs[row.line > 0] = costs[row.line > 0] + (row.callee and 0 or row.cost)
            compiled = compiled + (number and not is_lua[row.name] and 1 or 0)
            is_lua[row.name] = number or 0
        end
    end
    equal(compiled, 3000)
    assert(costs[false] < costs[true] / 20)
    for caller, callees in pairs(rows.graph(list)) do
        for callee in pairs(callees) do
            local from, to = is_lua[caller], is_lua[callee]
            if to and caller ~= "jit_run" then
                local is_real = caller == "repeat_chain" and to % 3 == 1 or from and from % 3 > 0 and to == from + 1
                assert(is_real, caller .. " calls " .. callee)
                edges = edges + 1
            end
        end
    end
    equal(edges, 3000)
end)

test("patched and discarded code is never stale", function()
    harness.write("main.lua", [[
        local function count_down(n) if n == 0 then return 0 end return count_down(n - 1) end
        local total, values = count_down(300000), { 1, 2.5, "3", true, {} }
        for round = 1, 12 do
            function Scale(x) return x * round end
            for i = 1, 400 do
                local value = values[i % math.min(round, 5) + 1]
                total = total + Scale(tonumber(value) or 7)
            end
        end
        local function mix(a, b, c, d) return a + b * c - d, a * b + c * d, a // d + b % c end
        for i = 0, 999 do
            local function pick(bit) return i >> bit & 1 == 0 and 3 or 1.5 end
            total = total + select(i % 3 + 1, mix(pick(0), pick(1), pick(2), pick(3)))
        end
        print(total)]])
    local _, output = profile(callgrind, "quern-lua main.lua")
    equal(output, shell "lua5.4 main.lua")
end)

test("a function that spans many runs of code gets no edge to itself", function()
    local terms, picks = {}, {}
    for bit = 0, 7 do
        terms[#terms + 1] = ("local v%d = x >> %d & 1 == 0 and 1 or 0.5"):format(bit, bit)
        picks[#picks + 1] = "v" .. bit
    end
    local body = table.concat(terms, " ") .. " return {" .. table.concat(picks, "}, {") .. "}"
    local source = { "local F, count = {}, 0" }
    for number = 1, 3 do
        source[#source + 1] = ("function F.f%d(x) %s end"):format(number, body)
    end
    source[#source + 1] = "for x = 1, 9999 do for n = 1, 3 do count = count + #F['f' .. n](x) end end print(count)"
    harness.write("main.lua", table.concat(source, "\n"))
    local list, output = profile(callgrind, "quern-lua main.lua")
    equal(output, "29997\n")
    for _, row in ipairs(list) do
        assert(not (row.callee and row.name:find "^F%." and row.callee:find "^F%."), row.name)
    end
end)

test("nothing is left in the temporary folder", function()
    shell "mkdir scratch"
    shell("TMPDIR=scratch " .. callgrind .. " --callgrind-out-file=out quern-lua --jit-eager -e 'x = 1'")
    equal(shell "ls -A scratch", "")
end)

test("--perf-map names each run of code once", function()
    local map = shell("quern-lua --perf-map " .. harness.quote(trees) ..
        " 10 >/dev/null & wait $! && cat /tmp/perf-$!.map && rm /tmp/perf-$!.map")
    local ranges = {}
    for line in map:gmatch "[^\n]+" do
        local start, size = assert(line:match "^(%x+) (%x+) %S")
        ranges[#ranges + 1] = { tonumber(start, 16), tonumber(size, 16) }
    end
    table.sort(ranges, function(left, right) return left[1] < right[1] end)
    for i = 2, #ranges do
        assert(ranges[i - 1][1] + ranges[i - 1][2] <= ranges[i][1], "ranges overlap")
    end
    harness.contains(map, " build\n")
    harness.contains(map, " Tree:count\n")
end)

harness.finish()
