-- Sorting: table.sort on numbers, strings and records, and a heap sort written in Lua.
local random = require("random")
local word = require("words")
local size = tonumber(arg[1])

local function fill(make)
    local list = {}
    for index = 1, size do
        list[index] = make(index)
    end
    return list
end

local function sift(heap, root, count)
    while root * 2 <= count do
        local child = root * 2
        if child < count and heap[child] < heap[child + 1] then
            child = child + 1
        end
        if heap[root] >= heap[child] then
            return
        end
        heap[root], heap[child] = heap[child], heap[root]
        root = child
    end
end

local function heap_sort(list)
    for root = math.floor(#list / 2), 1, -1 do
        sift(list, root, #list)
    end
    for last = #list, 2, -1 do
        list[1], list[last] = list[last], list[1]
        sift(list, 1, last - 1)
    end
end

local integers = fill(function() return random(1000000) end)
local floats = fill(function() return random(1000000) / 7 end)
local names = fill(word)
local people = fill(function(id) return { id = id, age = random(90), name = word() } end)
table.sort(integers)
heap_sort(floats)
table.sort(names)
table.sort(people, function(left, right)
    if left.age ~= right.age then
        return left.age > right.age
    end
    return left.id < right.id
end)
for index = 1, size, math.floor(size / 4) do
    print(("%d %.3f %s %d"):format(integers[index], floats[index], names[index], people[index].id))
end
