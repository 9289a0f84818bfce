-- A stack machine that dispatches through a table of functions, and counts Collatz steps.
local size = tonumber(arg[1])

local function pop(machine)
    return table.remove(machine.stack)
end

local function push(machine, value)
    table.insert(machine.stack, value)
end

local function binary(operate)
    return function(machine)
        local right = pop(machine)
        push(machine, operate(pop(machine), right))
    end
end

local operations = {
    push = push,
    load = function(machine, name) push(machine, machine.variables[name]) end,
    store = function(machine, name) machine.variables[name] = pop(machine) end,
    add = binary(function(left, right) return left + right end),
    multiply = binary(function(left, right) return left * right end),
    divide = binary(function(left, right) return math.floor(left / right) end),
    remainder = binary(function(left, right) return left % right end),
    equal = binary(function(left, right) return left == right end),
    jump = function(machine, label) machine.position = machine.labels[label] end,
    jump_if = function(machine, label)
        if pop(machine) then
            machine.position = machine.labels[label]
        end
    end,
}

local source = [[
    again: load n; push 1; equal; jump_if done;
    load steps; push 1; add; store steps;
    load n; push 2; remainder; push 0; equal; jump_if even;
    load n; push 3; multiply; push 1; add; store n; jump again;
    even: load n; push 2; divide; store n; jump again;
    done: load steps;
]]
local code, labels = {}, {}
for statement in source:gmatch("[^;]+;") do
    labels[statement:match("(%a+):") or ""] = #code + 1
    local name, operand = statement:gsub("%a+:", ""):match("([%a_]+) ?(%w*)")
    code[#code + 1] = { name = name, operand = tonumber(operand) or operand }
end

local longest, total = 0, 0
for start = 1, size do
    local machine = { stack = {}, variables = { n = start, steps = 0 }, labels = labels, position = 1 }
    while machine.position <= #code do
        local instruction = code[machine.position]
        machine.position = machine.position + 1
        operations[instruction.name](machine, instruction.operand)
    end
    local steps = pop(machine)
    longest, total = math.max(longest, steps), total + steps
end
print(("longest %d, total %d"):format(longest, total))
