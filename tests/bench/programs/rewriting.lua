-- Symbolic differentiation: syntax trees are built, simplified, copied and thrown away.
local random = require("random")
local size = tonumber(arg[1])

local function number(value) return { kind = "number", value = value } end
local function binary(kind, left, right) return { kind = kind, left = left, right = right } end

local function generate(depth)
    if depth == 0 then
        return random(3) == 1 and number(random(5)) or { kind = "variable", name = "x" }
    end
    return binary(random(2) == 1 and "sum" or "product", generate(depth - 1), generate(depth - 1))
end

local function copy(node)
    local result = {}
    for key, value in pairs(node) do
        result[key] = type(value) == "table" and copy(value) or value
    end
    return result
end

local rules = {}
local function derive(node) return rules[node.kind](node) end
function rules.number() return number(0) end
function rules.variable() return number(1) end
function rules.sum(node) return binary("sum", derive(node.left), derive(node.right)) end
function rules.product(node)
    return binary("sum", binary("product", derive(node.left), copy(node.right)),
        binary("product", node.left, derive(node.right)))
end

local function apply(kind, left, right)
    return (kind == "sum" and left + right or left * right) % 10007
end

local function simplify(node)
    if not node.left then
        return node
    end
    local left, right = simplify(node.left), simplify(node.right)
    local neutral = node.kind == "sum" and 0 or 1
    if left.value and right.value then
        return number(apply(node.kind, left.value, right.value))
    elseif node.kind == "product" and (left.value == 0 or right.value == 0) then
        return number(0)
    elseif left.value == neutral or right.value == neutral then
        return left.value == neutral and right or left
    end
    return binary(node.kind, left, right)
end

local function evaluate(node, scope)
    if node.left then
        return apply(node.kind, evaluate(node.left, scope), evaluate(node.right, scope))
    end
    return node.value or scope[node.name]
end

local history, total = {}, 0
for round = 1, size do
    history[round % 200 + 1] = simplify(derive(simplify(derive(generate(6)))))
    total = total + evaluate(history[round % 200 + 1], { x = round })
end
print(("total %d"):format(total))
