-- Short-lived closures: iterator pipelines, composed functions and continuations.
local size = tonumber(arg[1])

local function range(first, last)
    local current = first - 1
    return function()
        if current < last then
            current = current + 1
            return current
        end
    end
end

local function map(source, transform)
    return function()
        local value = source()
        return value and transform(value)
    end
end

local function filter(source, accepts)
    return function()
        for value in source do
            if accepts(value) then
                return value
            end
        end
    end
end

local function fold(source, total, combine)
    for value in source do
        total = combine(total, value)
    end
    return total
end

local function adder(amount)
    return function(value) return value + amount end
end

local function compose(outer, inner)
    return function(value) return outer(inner(value)) end
end

local function fibonacci(n, continue)
    if n < 2 then
        return continue(n)
    end
    return fibonacci(n - 1, function(first)
        return fibonacci(n - 2, function(second) return continue(first + second) end)
    end)
end

local total = 0
for round = 1, size do
    local divisor = round % 3 + 2
    local shifted = map(range(round, round + 5), compose(adder(round % 10), adder(1)))
    local kept = filter(shifted, function(value) return value % divisor == 0 end)
    total = fold(kept, total, function(sum, value) return (sum + value) % 1000003 end)
    total = fibonacci(round % 6, adder(total))
end
print(("total %d"):format(total))
