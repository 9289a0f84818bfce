-- Big integers with operators: digits of pi by a spigot, and a large Fibonacci number.
local size = tonumber(arg[1])

local BASE = 10000000
local Big = {}
Big.__index = Big

local function normalize(limbs)
    local carry, index = 0, 1
    while index <= #limbs or carry > 0 do
        local sum = (limbs[index] or 0) + carry
        limbs[index], carry, index = sum % BASE, math.floor(sum / BASE), index + 1
    end
    while limbs[#limbs] == 0 do
        limbs[#limbs] = nil
    end
    return setmetatable(limbs, Big)
end

local function big(value)
    return type(value) == "number" and normalize({ value }) or value
end

function Big.__add(left, right)
    local sum = {}
    for index = 1, math.max(#left, #right) do
        sum[index] = (left[index] or 0) + (right[index] or 0)
    end
    return normalize(sum)
end

function Big.__sub(left, right)
    local difference = {}
    for index, limb in ipairs(left) do
        difference[index] = limb - (right[index] or 0)
    end
    return normalize(difference)
end

function Big.__mul(left, right)
    left, right = big(left), big(right)
    local product = {}
    for i = 1, #right do
        local carry = 0
        for j = 1, #left do
            local sum = (product[i + j - 1] or 0) + left[j] * right[i] + carry
            product[i + j - 1], carry = sum % BASE, math.floor(sum / BASE)
        end
        product[i + #left] = carry
    end
    return normalize(product)
end

function Big.__lt(left, right)
    if #left ~= #right then
        return #left < #right
    end
    for index = #left, 1, -1 do
        if left[index] ~= right[index] then
            return left[index] < right[index]
        end
    end
    return false
end

function Big:__tostring()
    local parts = { ("%d"):format(self[#self] or 0) }
    for index = #self - 1, 1, -1 do
        parts[#parts + 1] = ("%07d"):format(self[index])
    end
    return table.concat(parts)
end

-- Gibbons's spigot on Gosper's series, which gives a digit at every step.
local function pi_digits(count)
    local q, r, t, digits = big(1), big(180), big(60), {}
    for i = 2, count + 1 do
        local u = 3 * (3 * i + 1) * (3 * i + 2)
        local numerator, denominator, digit = q * (27 * i - 12) + r * 5, t * 5, 0
        while not (numerator < denominator) do
            numerator, digit = numerator - denominator, digit + 1
        end
        q, r, t = q * (10 * i * (2 * i - 1)), (q * (5 * i - 2) + r - t * digit) * (10 * u), t * u
        digits[#digits + 1] = digit
    end
    return table.concat(digits)
end

local function fibonacci(n)
    if n == 0 then
        return big(0), big(1)
    end
    local a, b = fibonacci(math.floor(n / 2))
    local even, odd = a * (b * 2 - a), a * a + b * b
    if n % 2 == 0 then
        return even, odd
    end
    return odd, even + odd
end

local digits, number = pi_digits(size), tostring((fibonacci(size * 40)))
print(digits:sub(1, 20), digits:sub(-20), #number, number:sub(-20))
