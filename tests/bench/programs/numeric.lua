-- Numeric loops: a matrix product, heat diffusion, a sieve and an integral.
local size = tonumber(arg[1])

local function matrix(element)
    local rows = {}
    for i = 1, size do
        rows[i] = {}
        for j = 1, size do
            rows[i][j] = element(i, j)
        end
    end
    return rows
end

local function multiply(left, right)
    return matrix(function(i, j)
        local row, sum = left[i], 0.0
        for k = 1, size do
            sum = sum + row[k] * right[k][j]
        end
        return sum
    end)
end

local function diffuse(grid, steps)
    for _ = 1, steps do
        for i = 2, size - 1 do
            local above, row, below = grid[i - 1], grid[i], grid[i + 1]
            for j = 2, size - 1 do
                row[j] = 0.2 * (row[j] + row[j - 1] + row[j + 1] + above[j] + below[j])
            end
        end
    end
end

local function count_primes(limit)
    local composite, count = {}, 0
    for number = 1, limit do
        composite[number] = false
    end
    for number = 2, limit do
        if not composite[number] then
            count = count + 1
            for multiple = number * number, limit, number do
                composite[multiple] = true
            end
        end
    end
    return count
end

local function integrate(curve, steps)
    local sum = 0.0
    for step = 1, steps do
        sum = sum + curve((step - 0.5) / steps)
    end
    return sum / steps
end

local product = multiply(matrix(function(i, j) return (i - j) / size end),
    matrix(function(i, j) return (i + j) % 7 / 3 end))
diffuse(product, math.floor(size / 3))
local area = integrate(function(x) return math.sqrt(1 - x * x) + math.sin(x) end, size * size * 20)
print(("%.6f %d %.9f"):format(product[10][20], count_primes(size * size * 10), area))
