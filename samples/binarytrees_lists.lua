-- Binary trees whose nodes are lists: two children, then four weights. Each list starts empty and
-- grows, so the profile shows push -> gc_realloc, and the collections that growing sets off.
-- binarytrees_lists_fixed.lua is the same program with that cost removed.
-- Usage: binarytrees_lists.lua [depth]
local max_depth = math.max(tonumber(arg[1]) or 15, 6)

local function push(list, item)
    list[#list + 1] = item
end

local function build(depth)
    local node = {}
    push(node, depth > 0 and build(depth - 1))
    push(node, depth > 0 and build(depth - 1))
    for weight = depth, depth + 3 do
        push(node, weight)
    end
    return node
end

local function weigh(node)
    local weight = node[3] + node[4] + node[5] + node[6]
    if node[1] then
        return weight + weigh(node[1]) + weigh(node[2])
    end
    return weight
end

local function churn(depth, tree_count)
    local weight = 0
    for _ = 1, tree_count do
        weight = weight + weigh(build(depth))
    end
    return weight
end

print(("stretch tree of depth %d: weight %d"):format(max_depth + 2, churn(max_depth + 2, 1)))
local long_lived = build(max_depth)
for depth = 4, max_depth + 2, 4 do
    local tree_count = math.floor(2 ^ (max_depth - depth + 3))
    print(("%d trees of depth %d: weight %d"):format(tree_count, depth, churn(depth, tree_count)))
end
print(("long-lived tree of depth %d: weight %d"):format(max_depth, weigh(long_lived)))
