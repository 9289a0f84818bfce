-- Text by the byte: word counts, a trie, and edit distances.
local word = require("words")
local size = tonumber(arg[1])

local counts, dictionary = {}, {}
for _ = 1, size * 200 do
    local found = word()
    if not counts[found] then
        dictionary[#dictionary + 1] = found
    end
    counts[found] = (counts[found] or 0) + 1
end

local trie = {}
for _, entry in ipairs(dictionary) do
    local node = trie
    for index = 1, #entry do
        local letter = entry:sub(index, index)
        node[letter] = node[letter] or {}
        node = node[letter]
    end
    node.count = counts[entry]
end

local function uses_below(node)
    local uses = 0
    for key, child in pairs(node) do
        uses = uses + (key == "count" and child or uses_below(child))
    end
    return uses
end

local function completions(prefix)
    local node = trie
    for index = 1, #prefix do
        node = node and node[prefix:sub(index, index)]
    end
    return node and uses_below(node) or 0
end

local previous, current = {}, {}
local function distance(left, right)
    for j = 0, #right do
        previous[j] = j
    end
    for i = 1, #left do
        current[0] = i
        for j = 1, #right do
            local cost = left:byte(i) == right:byte(j) and 0 or 1
            current[j] = math.min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
        end
        previous, current = current, previous
    end
    return previous[#right]
end

local distances, uses = 0, 0
for query = 1, size do
    local typed = word():reverse()
    for offset = 1, 30 do
        distances = distances + distance(typed, dictionary[(query * offset) % #dictionary + 1])
    end
    uses = uses + completions(word():sub(1, 2))
end
print(("%d words, distances %d, uses %d"):format(#dictionary, distances, uses))
