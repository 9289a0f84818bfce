-- Shortest routes on a road map, by Dijkstra's method with a binary heap.
local random = require("random")
local size = tonumber(arg[1])

local towns = {}
for id = 1, size do
    towns[id] = { id = id, roads = {} }
end
for id, town in ipairs(towns) do
    for _ = 1, 3 do
        local other, length = towns[(id + random(200)) % size + 1], random(100)
        table.insert(town.roads, { to = other, length = length })
        table.insert(other.roads, { to = town, length = length })
    end
end

local Heap = {}
Heap.__index = Heap

function Heap:swap(a, b)
    local items, costs = self.items, self.costs
    items[a], items[b], costs[a], costs[b] = items[b], items[a], costs[b], costs[a]
end

function Heap:push(item, cost)
    local place = #self.items + 1
    self.items[place], self.costs[place] = item, cost
    while place > 1 and self.costs[math.floor(place / 2)] > cost do
        self:swap(place, math.floor(place / 2))
        place = math.floor(place / 2)
    end
end

function Heap:pop()
    local costs = self.costs
    self:swap(1, #costs)
    local item, cost = table.remove(self.items), table.remove(costs)
    local place, child = 1, 2
    while child <= #costs do
        if child < #costs and costs[child + 1] < costs[child] then
            child = child + 1
        end
        if costs[place] <= costs[child] then
            break
        end
        self:swap(place, child)
        place, child = child, child * 2
    end
    return item, cost
end

local function distances_from(start)
    local best, heap = { [start] = 0 }, setmetatable({ items = {}, costs = {} }, Heap)
    heap:push(start, 0)
    while #heap.items > 0 do
        local town, cost = heap:pop()
        if cost == best[town] then
            for _, road in ipairs(town.roads) do
                if cost + road.length < (best[road.to] or math.huge) then
                    best[road.to] = cost + road.length
                    heap:push(road.to, cost + road.length)
                end
            end
        end
    end
    return best
end

local total = 0
for _ = 1, 8 do
    for _, distance in pairs(distances_from(towns[random(size)])) do
        total = total + distance
    end
end
print(("total %d"):format(total))
