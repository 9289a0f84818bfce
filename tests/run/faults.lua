-- However a program ends, it leaves a whole profile and behaves as under the reference Lua.
local harness = require "harness"
local contains, equal, test, try = harness.contains, harness.equal, harness.test, harness.try

local prelude = [[
    local function leaf() return 1 end
    for _ = 1, 5000 do leaf() end
]]
local run = "quern run --callgrind-out-file=out "

local function assert_whole()
    local part = harness.parts("out")[1]
    equal(part.trigger, "Program termination")
    equal(part:calls(nil, "leaf"), 5000)
    part:assert_inclusive_within_total()
end

for _, ending in ipairs {
    "error('boom')", "error({})", "local t = nil; t.x = 1", "io.write('x'); os.exit(3)",
    "os.exit(false, true)", "coroutine.wrap(function() os.exit(4) end)()",
    "coroutine.wrap(function() error('inside') end)()",
    "KEPT = setmetatable({}, { __gc = function() print('finalized'); os.exit(5) end })",
} do
    harness.test_tiers(ending, function(tier)
        harness.write("main.lua", prelude .. ending)
        local expected, expected_status = try("exec -a quern lua5.4 main.lua")
        local output, status = try(run .. tier .. "main.lua")
        equal(status, expected_status, "the status")
        equal(output:gsub("quern: %d.-\n", ""):gsub("quern: profile written.-\n", ""), expected)
        assert_whole()
    end)
end

test("a slip in the command costs neither the earlier profile nor the script", function()
    harness.write("main.lua", prelude)
    harness.shell(run .. "main.lua")
    local output, status = try(run .. "mian.lua")
    contains(output, "cannot open mian.lua")
    equal(status, 1)
    assert_whole()
    contains(try("quern run --callgrind-out-file=./main.lua main.lua"), "would replace the script")
    equal(harness.shell("cat main.lua"), prelude)
end)

test("a syntax error", function()
    harness.write("main.lua", "x = = 1")
    local output, status = try(run .. "main.lua")
    contains(output, (try("exec -a quern lua5.4 main.lua")))
    equal(status, 1)
end)

-- `set -m` keeps SIGINT from being ignored in the background.
local function signal_when_ready(command, signals)
    return try(([[set -m; mkfifo input; %s main.lua <>input &
        until [ -e ready ]; do sleep 0.01; done
        if grep -q io.read main.lua; then until grep -q ') S' /proc/$!/stat; do :; done; fi
        %s; timeout 30 tail --pid=$! -s 0.01 -f /dev/null || kill -KILL $!; wait $!]])
        :format(command, signals))
end

for _, state in ipairs { "while true do end", "while true do local _ = {} end", "io.read()" } do
    for name, expected in pairs { INT = 1, TERM = 143, HUP = 129 } do
        harness.test_tiers("SIG" .. name .. " in " .. state, function(tier)
            harness.write("main.lua", prelude .. "io.open('ready', 'w'):close() " .. state)
            local output, status = signal_when_ready(run .. tier, "kill -" .. name .. " $!")
            equal(status, expected, "the status")
            contains(output, name == "INT" and "interrupted!" or "profile written to out")
            assert_whole()
        end)
    end
end

test("a closed pipe", function()
    harness.write("main.lua", prelude .. "while true do print 'line' end")
    equal(select(2, try("set -o pipefail; env --default-signal=PIPE " .. run .. "main.lua | head -1")), 141)
    assert_whole()
end)

test("SIGKILL leaves only whole files, and the next run clears them away", function()
    harness.write("main.lua", "for i = 1, math.huge do local _ = i == 9999 and io.open('ready', 'w') end")
    signal_when_ready(run .. "--dump-every-bb=5000", "kill -KILL $!")
    assert(#harness.parts("out.*") > 0)
    harness.shell(run .. "-e 'x = 1'")
    equal(harness.files(), "input main.lua out ready")
end)

test("an unwritable output fails before the program starts", function()
    local output, status = try("quern run --callgrind-out-file=none/out -e 'print \"started\"'")
    equal(output, "quern: cannot write 'none/out': No such file or directory\n")
    equal(status, 1)
end)

test("a full disk", function()
    local output, status = try("quern run --callgrind-out-file=/dev/full -e 'print \"ran\"'")
    equal(output, "ran\nquern: cannot write '/dev/full': No space left on device\n")
    equal(status, 1)
    output, status = try("ulimit -f 0; " .. run .. "--dump-every-bb=5 -e 'for _ = 1, 20 do end'")
    contains(output, "File too large")
    equal(status, 1)
    equal(harness.files(), "")
end)

test("child processes and waits are undisturbed", function()
    harness.trace("", prelude .. [[
        assert(os.execute "sleep 0.02")
        assert(io.popen("sleep 0.02; echo late"):read() == "late")]])
    assert_whole()
end)

harness.finish()
