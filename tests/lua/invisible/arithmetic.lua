-- Hot arithmetic is exact at every edge, whatever types it was compiled for.
local support = require("support")

-- Debian's lua5.4 gives a wrong line for a division by zero, so messages are left out.
local function outcome(succeeded, value)
    return succeeded and support.text(value) or "!"
end

local function digest(operate, warm)
    support.heat(operate, warm, warm)
    local hash = 0
    for _, left in ipairs(support.numbers) do
        for _, right in ipairs(support.numbers) do
            local succeeded, value = pcall(operate, left, right)
            if not succeeded or value ~= value then
                value = succeeded and 1 or 2
            elseif math.type(value) == "float" then
                value = string.unpack("i8", string.pack("d", value)) + 3
            elseif type(value) == "boolean" then
                value = value and 4 or 5
            end
            hash = hash * 1000003 + value
        end
    end
    return hash
end

for operator in ("+ - * / // % ^ & | ~ << >> < <= > >= == ~="):gmatch("%S+") do
    local source = "local a, b = ...; return a " .. operator .. " b"
    print(operator, digest(load(source), 3), digest(load(source), 2.0))
    -- The reference compiles "a - 0" as "a + 0", which loses the sign of -0.0.
    local zero = operator == "-" and "0.0" or "0"
    for _, constant in ipairs({ zero, "1", "-1", "2", "7", "64", "0.5", "-0.0", "0x7fffffffffffffff",
        "0x1p1023", "0x1p-1074" }) do
        local on_right = load(("local a = ...; return a %s (%s)"):format(operator, constant))
        local on_left = load(("local a = ...; return (%s) %s a"):format(constant, operator))
        local results = {}
        for _, operate in ipairs(pcall(on_right, 3) and { on_right, on_left } or {}) do
            support.heat(operate, 3)
            for _, number in ipairs({ -7, math.mininteger, math.maxinteger, -0.0, -2.5, 2 ^ 63, 0 / 0 }) do
                results[#results + 1] = outcome(pcall(operate, number))
            end
        end
        print(table.concat(results, " "))
    end
end
for _, unary in ipairs({ "-a", "~a", "math.abs(a)", "math.floor(a)", "math.ceil(a)", "math.sqrt(a)",
    "math.max(a, b)", "math.min(a, b)" }) do
    local source = "local a, b = ...; return " .. unary
    print(unary, digest(load(source), 3), digest(load(source), 2.0))
end
