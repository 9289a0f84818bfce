-- Every mix of and, or, not and comparison gives the same as a value and as a test.
local support = require("support")

local operands = { "a", "b", "nil", "false", "true", "1", "a == b", "not a", "(n < 2)" }
local lines = {}
for _, left in ipairs(operands) do
    for _, right in ipairs(operands) do
        for _, form in ipairs({ "%s and %s", "%s or %s", "not (%s and %s) or b", "(%s or %s) and a" }) do
            lines[#lines + 1] = form:format(left, right)
        end
    end
end
for _, expression in ipairs(lines) do
    local body = load((([[
        local a, b, n = ...
        local fresh, tested = @, 0
        if @ then tested = 1 end
        a = @
        return fresh, tested, a]]):gsub("@", expression)))
    support.show(body(false, 2, 1))
    support.show(body(3, nil, 5))
end
