-- pcall and varargs: an event bus whose handlers take any arguments, and sometimes fail.
local size = tonumber(arg[1])
local unpack = table.unpack or unpack

local function sum(...)
    local total = 0
    for index = 1, select("#", ...) do
        total = total + (select(index, ...) or 0)
    end
    return total
end

local function largest(first, second, ...)
    if not second then
        return first
    end
    return largest(first > second and first or second, ...)
end

local function validate(amount, ...)
    if amount % 50 == 0 then
        error({ code = amount % 7 })
    elseif amount % 77 == 0 then
        error("amount refused", 0)
    end
    return amount, ...
end

local calls = 0
local function counted(handler)
    return function(...)
        calls = calls + 1
        return handler(...)
    end
end

local function spread(...)
    local arguments = { ... }
    return sum(unpack(arguments, 2))
end

local handlers = { counted(sum), largest, counted(validate), spread }
local total, failures = 0, 0
local function record(succeeded, result, ...)
    if succeeded then
        total = (total + result + select("#", ...)) % 1000000007
    else
        failures = failures + (type(result) == "table" and result.code or #result)
    end
end

local function emit(...)
    for _, handler in ipairs(handlers) do
        record(pcall(handler, ...))
    end
end

for step = 1, size do
    emit(step, step % 13)
    emit(step + 1, 2, step % 5, 4, 5)
    record(xpcall(validate, function(problem) return problem end, step, true))
end
print(("total %d, %d calls, failures %d"):format(total, calls, failures))
