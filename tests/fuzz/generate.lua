-- Makes the random program for a seed, from the forms of grammar.lua. It has one statement to a
-- line and is indented by depth, which the reducer relies on.
local grammar = require("grammar")

local KINDS = { "int", "num", "str", "bool", "any", "list", "record", "map", "func" }
local PRELUDE = assert(io.open(package.searchpath("prelude", package.path))):read("a")

local lines ---@type string[]
local scope ---@type { name: string, kind: string, fixed: boolean }[]
local serial ---@type integer
local calls_allowed ---@type boolean Off in most functions, so that call trees stay small.

local random = math.random

---@generic T
---@param list T[]
---@return T
local function pick(list)
    return list[random(#list)]
end

---Each unit uses only some of the forms. With all of them, no loop would be free of calls, or be
---all about one table.
---@type table<table, table>
local favourites

---@generic T
---@param forms T[]
---@return T
local function pick_favourite(forms)
    if not favourites[forms] then
        favourites[forms] = {}
        for index = 1, random(random(2, #forms + 2)) do
            favourites[forms][index] = pick(forms)
        end
    end
    return pick(favourites[forms])
end

---Prefers recent variables.
---@param kind string
---@param assignable boolean
---@return string
local function variable(kind, assignable)
    local names = {}
    for _, each in ipairs(scope) do
        if each.kind == kind and not (assignable and each.fixed) then
            names[#names + 1] = each.name
        end
    end
    if kind == "func" and not calls_allowed then
        return names[1]
    end
    return names[math.max(random(#names), random(#names))]
end

local expand

---@param kind string
---@param depth integer
---@return string
local function expression(kind, depth)
    if depth > 0 and random(4) > 1 then
        return expand(pick_favourite(grammar.expressions[kind]), depth - 1)
    end
    return random(4) > 1 and variable(kind, false) or expand(pick(grammar.literals[kind]), 0)
end

---@param form string
---@param depth integer
---@return string
function expand(form, depth)
    return (form:gsub("([$@?])(%l+)", function(mark, name)
        if mark == "?" then
            return pick(grammar.choices[name])
        end
        return mark == "@" and variable(name, false) or expression(name, depth)
    end))
end

---Writes a line, and then brings what it declares into scope.
---@param indent integer
---@param form string
---@param first? string What ` stands for, if not the line's own first declaration.
---@return string? first
local function write(indent, form, first)
    local declared, shared = {}, {}
    form = form:gsub("([+=])(%l+)", function(mark, kind)
        serial = serial + 1
        declared[#declared + 1] = { name = kind .. serial, kind = kind, fixed = mark == "=" }
        return kind .. serial
    end):gsub("&(%l+)", function(kind)
        shared[kind] = shared[kind] or variable(kind, true)
        return shared[kind]
    end):gsub("@[%l, @]+ = ", function(targets)
        return (targets:gsub("@(%l+)", function(kind) return variable(kind, true) end))
    end)
    first = first or declared[1] and declared[1].name
    lines[#lines + 1] = ("  "):rep(indent) .. expand(form, random(0, 2)):gsub("`", first or "")
    table.move(declared, 1, #declared, #scope + 1, scope)
    return first
end

---@param size integer
local function leave_scope(size)
    while #scope > size do
        scope[#scope] = nil
    end
end

---@class Context
---@field indent integer
---@field budget number How many times the innermost body may yet be repeated.
---@field counter? string The variable of the hot loop.
---@field leaves? boolean

local body

---@param context Context
local function define_function(context)
    local form, size, were_allowed = pick(grammar.functions), #scope, calls_allowed
    serial = serial + 1
    local name = "func" .. serial
    calls_allowed = calls_allowed and random(3) == 1
    write(context.indent, "local function " .. name .. form[1])
    if calls_allowed then
        write(context.indent + 1, "spend()")
    end
    body({ indent = context.indent + 1, budget = 2 }, random(0, 3))
    write(context.indent, form[2])
    calls_allowed = were_allowed
    leave_scope(size)
    scope[size + 1] = { name = name, kind = "func", fixed = true }
end

---@param context Context
local function nest(context)
    local form, size = pick_favourite(grammar.blocks), #scope
    local inner = {
        indent = context.indent + 1,
        budget = context.budget / (form[3] + 1),
        counter = context.counter,
        leaves = form.leaves or context.leaves and not form.routine,
    }
    local first = write(context.indent, form[1])
    body(inner, random(4))
    if form.otherwise then
        write(context.indent, "else")
        body(inner, random(3))
    end
    write(context.indent, form[2], first)
    leave_scope(size)
end

---@param context Context
---@param count integer
function body(context, count)
    local size = #scope
    for _ = 1, count do
        local roll = random(100)
        if roll <= 22 and context.budget >= 2 then
            nest(context)
        elseif roll <= 26 and context.budget > 2 then
            define_function(context)
        elseif roll <= 36 and context.counter then
            local moment = random(2) == 1 and "== " .. random(60, 280) or "% ?rare == 0"
            write(context.indent,
                ("if %s %s then %s end"):format(context.counter, moment, pick_favourite(grammar.surprises)))
        elseif roll <= 40 and context.leaves then
            write(context.indent, "if $bool then break end")
        else
            write(context.indent, pick_favourite(grammar.statements))
        end
    end
    leave_scope(size)
end

---@param indent integer
---@param kind string
local function declare(indent, kind)
    write(indent, ("local +%s = %s"):format(kind, pick(grammar.literals[kind])))
end

---@param first integer
local function note_variables(indent, first)
    for index = first, #scope do
        local each = scope[index]
        local is_table = each.kind == "list" or each.kind == "record" or each.kind == "map"
        write(indent, (is_table and "note_table(%s)" or "note(%s)"):format(each.name))
    end
end

---A function with a hot loop, or one that is called until it is hot.
---@param number integer
local function unit(number)
    local size = #scope
    favourites = {}
    write(0, ("report(%d, pcall(function()"):format(number))
    for _ = 1, random(3, random(6, 30)) do
        declare(1, KINDS[random(3) == 1 and random(#KINDS - 1) or random(2)])
    end
    for _ = 1, random(0, 2) do
        define_function({ indent = 1, budget = 4 })
    end
    local locals_end = #scope
    local loop = random(4) > 1 and { "for =int = 1, 300 do", "end" }
        or { "do local function step(=int)", "end for round = 1, 300 do step(round) end end" }
    local counter = write(1, loop[1])
    body({ indent = 2, budget = 30, counter = counter }, random(2, random(4, 18)))
    write(1, loop[2])
    leave_scope(locals_end)
    note_variables(1, 1)
    write(0, "end))")
    leave_scope(size)
end

---@param seed integer
---@return string prelude, string[] lines
return function(seed)
    math.randomseed(seed)
    lines, scope, serial, calls_allowed = {}, {}, 0, true
    for _, kind in ipairs(KINDS) do
        declare(0, kind)
    end
    for number = 1, 6 do
        unit(number)
    end
    return PRELUDE, lines
end
