-- A persistent AVL tree: every insertion copies a path, and some old versions are kept.
local random = require("random")
local size = tonumber(arg[1])

local function height(node)
    return node and node.height or 0
end

local function make(key, value, left, right)
    local taller = math.max(height(left), height(right))
    return { key = key, value = value, left = left, right = right, height = taller + 1 }
end

local function rebuild(node, left, right)
    return make(node.key, node.value, left, right)
end

local function balance(node, left, right)
    if height(left) > height(right) + 1 then
        local outer, inner = left.left, left.right
        if height(outer) >= height(inner) then
            return rebuild(left, outer, rebuild(node, inner, right))
        end
        return rebuild(inner, rebuild(left, outer, inner.left), rebuild(node, inner.right, right))
    elseif height(right) > height(left) + 1 then
        local outer, inner = right.right, right.left
        if height(outer) >= height(inner) then
            return rebuild(right, rebuild(node, left, inner), outer)
        end
        return rebuild(inner, rebuild(node, left, inner.left), rebuild(right, inner.right, outer))
    end
    return rebuild(node, left, right)
end

local function insert(node, key, value)
    if not node then
        return make(key, value)
    elseif key < node.key then
        return balance(node, insert(node.left, key, value), node.right)
    elseif key > node.key then
        return balance(node, node.left, insert(node.right, key, value))
    end
    return make(key, value, node.left, node.right)
end

local function sum(node)
    return node and sum(node.left) + node.value + sum(node.right) or 0
end

local root
local versions = {}
for step = 1, size do
    root = insert(root, random(size), step)
    if step % 1000 == 0 then
        versions[random(8)] = root
    end
end
local total = 0
for _, version in pairs(versions) do
    total = total + sum(version)
end
print(("height %d, sum %d, versions %d"):format(height(root), sum(root), total))
