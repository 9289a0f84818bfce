-- Marks its phases with client requests, so each gets a labelled part of the profile: "generate",
-- "index" and "query". The requests reach `quern run` or Valgrind's Callgrind, whichever is there.
-- Usage: phases.lua [number of records]
local record_count = tonumber(arg[1]) or 150000

local found, quern = pcall(require, "quern")
if not found then -- Another Lua runs the program without the requests.
    local function ignore() end
    quern = { dump = ignore, zero = ignore, toggle_collect = ignore }
end

local seed = 42
local function random(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit + 1
end

local function generate()
    local records = {}
    for id = 1, record_count do
        records[id] = { id = id, city = "city" .. random(500), amount = random(10000) }
    end
    return records
end

local function by_amount(left, right)
    return left.amount < right.amount
end

local function index(records)
    local cities = {}
    for _, record in ipairs(records) do
        cities[record.city] = cities[record.city] or {}
        table.insert(cities[record.city], record)
    end
    for _, list in pairs(cities) do
        table.sort(list, by_amount)
    end
    return cities
end

local function count_below(list, amount)
    local low, high = 0, #list
    while low < high do
        local middle = math.ceil((low + high) / 2)
        if list[middle].amount < amount then
            low = middle
        else
            high = middle - 1
        end
    end
    return low
end

local function query(cities)
    local matches = 0
    for _ = 1, record_count * 4 do
        matches = matches + count_below(cities["city" .. random(500)] or {}, random(10000))
    end
    return matches
end

quern.zero() -- Start-up belongs to no phase.
local records = generate()
quern.dump("generate")
local cities = index(records)
quern.dump("index")
local matches = query(cities)
quern.dump("query")

quern.toggle_collect() -- Nor does printing.
print(("%d records, %d matches"):format(#records, matches))
quern.toggle_collect()
