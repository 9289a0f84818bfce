-- Binary trees made of objects: many that die young, beside one that lives throughout.
-- Usage: binarytrees.lua [depth]
local max_depth = math.max(tonumber(arg[1]) or 16, 6)

local Tree = {}
Tree.__index = Tree

function Tree.new(left, right)
    return setmetatable({ left = left, right = right }, Tree)
end

function Tree:count()
    if not self.left then
        return 1
    end
    return 1 + self.left:count() + self.right:count()
end

local function build(depth)
    if depth == 0 then
        return Tree.new(false, false)
    end
    return Tree.new(build(depth - 1), build(depth - 1))
end

local function churn(depth, tree_count)
    local nodes = 0
    for _ = 1, tree_count do
        nodes = nodes + build(depth):count()
    end
    return nodes
end

print(("stretch tree of depth %d: %d nodes"):format(max_depth + 1, churn(max_depth + 1, 1)))
local long_lived = build(max_depth)
for depth = 4, max_depth, 4 do
    local tree_count = math.floor(2 ^ (max_depth - depth + 4))
    print(("%d trees of depth %d: %d nodes"):format(tree_count, depth, churn(depth, tree_count)))
end
print(("long-lived tree of depth %d: %d nodes"):format(max_depth, long_lived:count()))
