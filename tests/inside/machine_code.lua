-- `quern run --dump-instr=yes`.
local harness = require "harness"
local rows = require "rows"
local contains, equal, shell, test = harness.contains, harness.equal, harness.shell, harness.test

local run = "quern run --dump-instr=yes" .. rows.plain .. "--callgrind-out-file=out "
local program = [[
local function divide(x)
    for i = 1, 2000 do
        x = 1e9 / (x + i)
    end
    return x
end
repeat divide(1.5) until os.clock() > 0.15
]]

-- objdump's view of the kept code: each address has {text, symbol, line}.
local function disassemble()
    local code, symbol, line = {}, nil, nil
    for text in shell "objdump -dl --no-show-raw-insn jit.out.so":gmatch "[^\n]+" do
        symbol = text:match "^%x+ <(.*)>:$" or symbol
        line = tonumber(text:match "/main%.lua:(%d+)") or line
        local address, instruction = text:match "^ *(%x+):\t(.*)"
        if address then
            code[tonumber(address, 16)] = { text = instruction, symbol = symbol, line = line }
        end
    end
    return code
end

local function check_samples(files)
    local code, total, in_loop = disassemble(), 0, 0
    for _, row in ipairs(rows.read(files)) do
        total = total + (row.callee and 0 or row.cost)
        if row.address and row.address > 0 and row.name == "divide" and row.line == 3 then
            assert(row.object:find "^/.*/jit%.out%.so$", row.object)
            equal(assert(code[row.address], "no instruction starts there").line, 3)
            in_loop = in_loop + row.cost
        end
    end
    assert(in_loop > 0 and total > in_loop)
end

test("samples lie on instructions that objdump and the report can show", function()
    harness.write("main.lua", program)
    shell(run .. "main.lua")
    equal(harness.files(), "jit.out.so main.lua out")
    check_samples "out"
    contains(shell "objdump -t jit.out.so", " divide\n")
    contains(shell "quern report --machine-code out", "divsd")
end)

test("the code is kept when a signal ends the program, and for each part", function()
    harness.write("main.lua", program .. [[
        require "quern".dump()
        assert(io.open "jit.out.so"):close()
        io.open("ready", "w"):close()
        while true do divide(2.5) end]])
    local _, status = harness.try("timeout 60 " .. run .. [[main.lua &
        until [ -e ready ] || ! kill -0 $!; do sleep 0.01; done; kill $!; wait $!]])
    equal(status, 143)
    check_samples "out.1 out"
end)

test("counts are the same, and nothing is kept without compiled code", function()
    local source = "local t = {} for i = 1, 100000 do t[i % 50 + 1] = { i } end"
    local function counts(options)
        harness.write("main.lua", source)
        shell("quern run --callgrind-out-file=out " .. options .. " main.lua")
        return shell "quern report -e Ops --by=line --format=csv out | cut -d, -f1-3"
    end
    equal(counts "--dump-instr=yes --no-jit", counts "")
    equal(harness.files(), "main.lua out")
    equal(counts "--dump-instr=yes", counts "")
end)

harness.finish()
