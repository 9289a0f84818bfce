-- The real KCachegrind, callgrind_annotate and Callgrind.
local harness = require "harness"
local contains, shell, test = harness.contains, harness.shell, harness.test

local trees = ' "$HERE/../../samples/binarytrees.lua" 11'

test("KCachegrind loads a single file, a series and a combined file", function()
    shell("quern run --callgrind-out-file=single" .. trees)
    shell("quern run --callgrind-out-file=series --dump-every-bb=300000" .. trees)
    shell("quern run --callgrind-out-file=combined --dump-every-bb=300000 --combine-dumps=yes" .. trees)
    shell('test -e series.2 && "$HERE/../tracer/kcachegrind-loads" single series combined')
end)

test("callgrind_annotate gives the same totals, beside the source", function()
    shell("quern run --callgrind-out-file=out" .. trees)
    local part = harness.parts("out")[1]
    local text = shell("callgrind_annotate out"):gsub(",", ""):gsub("%( *[%d.]+%%%)", "")
    local totals = text:match "\n([%d .]+)PROGRAM TOTALS":gmatch "%S+"
    for _, event in ipairs(part.events) do
        harness.equal(math.tointeger(totals()) or 0, part:self(event), event)
    end
    contains(text, "return Tree.new(build(depth - 1) build(depth - 1))")
    assert(not text:find "WARNING", text)
end)

test("requests reach Callgrind", function()
    shell([[valgrind -q --tool=callgrind --callgrind-out-file=out quern-lua \
        "$HERE/../../samples/phases.lua" 2000]])
    harness.equal(shell("sed -n 's/^desc: Trigger: //p' out.* out"), "Client Request: generate\n"
        .. "Client Request: index\nClient Request: query\nProgram termination\n")
end)

harness.finish()
