-- Hot code may have more values, frames and cases than fit its fast paths.
local support = require("support")
local show, HOT = support.show, support.HOT

for _, count in ipairs({ 10, 40, 190 }) do
    local names, starts, steps = {}, {}, {}
    for index = 1, count do
        names[index] = "v" .. index
        starts[index] = index % 3 == 0 and index + 0.5 or index
        steps[index] = ("v%d = v%d %s v%d %% 7"):format(index, index, index % 2 == 0 and "+" or "-",
            (index + 2) % count + 1)
    end
    local list = table.concat(names, ", ")
    local source = ("local %s = %s\nfor round = 1, ... do\n%s\nv1, v2, v3 = v2, v3, v1\n\z
        if round %% 100 == 0 then v5 = math.sin(v4) + #tostring(round) end\nend\nreturn v1, v2, v5, v%d")
        :format(list, table.concat(starts, ", "), table.concat(steps, "\n"), count)
    show(assert(load(source))(HOT))
end

local chain = function(value) return value > HOT and value.field or value end
for depth = 1, 40 do
    chain = load("local inner, depth = ...; return function(value, ...) \z
        local a, b = value + depth, depth * 0.5; return inner(value, a, ...) + a + b end", "=chain")(chain, depth)
end
local function run_chain()
    local total = 0
    for round = 1, HOT do
        total = total + chain(round)
    end
    return total, pcall(chain, HOT + 1)
end
show(run_chain())
show(coroutine.wrap(run_chain)())

local function descend(depth, action)
    if depth == 0 then
        return action()
    end
    local kept = depth * 0.5
    return descend(depth - 1, action) + kept + Scale
end
Scale = 1
show(descend(HOT, function() return 0 end))
show(descend(HOT * 20, function() Scale = 0.25; return 0 end))
local resume = coroutine.wrap(descend)
resume(HOT * 20, coroutine.yield)
Scale = 2
show(resume(7))

local objects = {}
for index = 1, 40 do
    local class = { kind = function(self) return self.value * index end }
    objects[index] = setmetatable({ ["pad" .. index] = true, value = index }, { __index = class })
end
local total = 0
for round = 1, HOT * 3 do
    local object = objects[round % #objects + 1]
    object.value = object.value + 1
    total = total + object:kind()
end
show(total)

local values = { 1, 2.5, "3", true, {}, print }
local function classify(a, b, c, d)
    return (a == b and 1 or 0) + (c == d and 2 or 0) + #type(a) * #type(d) + (tonumber(c) or 0)
end
total = 0
for code = 0, 6 ^ 4 - 1 do
    total = total + classify(values[code % 6 + 1], values[code // 6 % 6 + 1],
        values[code // 36 % 6 + 1], values[code // 216 + 1])
end
show(total)

for round = 1, 60 do
    Helper = load("return " .. round)
    for _ = 1, 70 do
        total = total + Helper()
    end
end
show(total)
