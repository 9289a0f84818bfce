-- Arrays that grow one element at a time: merge sort, bucketing and chunking.
local random = require("random")
local size = tonumber(arg[1])

local function slice(list, first, last)
    local part = {}
    for index = first, last do
        part[#part + 1] = list[index]
    end
    return part
end

local function merge_sort(list)
    if #list < 2 then
        return list
    end
    local middle = math.floor(#list / 2)
    local left, right = merge_sort(slice(list, 1, middle)), merge_sort(slice(list, middle + 1, #list))
    local merged, i, j = {}, 1, 1
    while i <= #left or j <= #right do
        if j > #right or (i <= #left and left[i] <= right[j]) then
            merged[#merged + 1], i = left[i], i + 1
        else
            merged[#merged + 1], j = right[j], j + 1
        end
    end
    return merged
end

local function group(list, bucket_count)
    local buckets = {}
    for index = 1, bucket_count do
        buckets[index] = {}
    end
    for _, value in ipairs(list) do
        table.insert(buckets[value % bucket_count + 1], value)
    end
    return buckets
end

local function flatten(lists)
    local all = {}
    for _, list in ipairs(lists) do
        for _, value in ipairs(list) do
            all[#all + 1] = value
        end
    end
    return all
end

local values = {}
for index = 1, size do
    values[index] = random(1000000)
end
values = merge_sort(values)
for round = 1, 12 do
    values = flatten(group(values, round * round * 31))
end
local checksum = 0
for _, value in ipairs(values) do
    checksum = (checksum * 31 + value) % 1000000007
end
print(("%d values, checksum %d"):format(#values, checksum))
