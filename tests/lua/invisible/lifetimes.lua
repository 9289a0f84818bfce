-- Compiled code keeps nothing alive that the program has let go, and finalizers may change it.
local support = require("support")
local show, HOT = support.show, support.HOT

local weak = setmetatable({}, { __mode = "v" })
local function is_collected(name)
    collectgarbage()
    collectgarbage()
    show(name, weak[name] == nil)
end

Subject = { amount = 1 }
weak.global = Subject
local function read_global() return Subject.amount end
support.heat(read_global)
Subject = nil
is_collected("global")

local function call_method(object) return object:get() end
local function use_class()
    local class = { get = function() return 1 end }
    class.__index = class
    weak.class, weak.method = class, class.get
    support.heat(call_method, setmetatable({}, class))
end
use_class()
is_collected("class")
is_collected("method")

local function use_closure()
    local captured = { 1 }
    weak.upvalue = captured
    support.heat(function() return captured[1] end)
end
use_closure()
is_collected("upvalue")

local function apply(callee) return callee() end
local function use_callee()
    weak.callee = load("return 1")
    support.heat(apply, weak.callee)
end
use_callee()
is_collected("callee")

local function use_key(map, key) return map[key] end
local function use_keys()
    local key = {}
    weak.key = key
    support.heat(use_key, { [key] = 1 }, key)
end
use_keys()
is_collected("key")

local function plant(action) setmetatable({}, { __gc = action }) end
local settings = { running = true }
local finished = false
plant(function() settings.running = false end)
while settings.running do
    local _ = {}
end
plant(function() finished = true end)
repeat
    local _ = function() return settings end
until finished

local function forget_soon() weak.soon = {} end
forget_soon()
while weak.soon do
    local _ = { weak }
end

local meta, finalized = {}, 0
local function litter()
    for round = 1, HOT * 2 do
        setmetatable({}, meta)
        if round == HOT then
            meta.__gc = function() finalized = finalized + 1 end
        end
    end
end
litter()
collectgarbage()
show(finalized)

-- A table becomes weak after code has taken its C function for a constant.
local mode = {}
local holder = setmetatable({}, mode)
local function fill() holder.step = string.gmatch("", ".") end
local function count_steps()
    local result = 0
    for _ = 1, HOT do
        result = result + (holder.step and 1 or 0)
    end
    return result
end
fill()
show(count_steps(), count_steps())
mode.__mode = "v"
collectgarbage()
collectgarbage()
show(count_steps())

-- The same for a value that leaves the table but lives on, as it has a finalizer.
local late_mode = {}
local class = setmetatable({ method = function() end }, late_mode)
local method = class.method
local function refill()
    class.step = setmetatable({}, { __gc = function(dead) meta.kept = dead end })
end
local function has_step()
    class.method()
    return class.step ~= nil
end
refill()
local found
for round = 1, HOT * 100 do
    if round == HOT * 100 then
        late_mode.__mode = "v"
        collectgarbage()
    end
    found = has_step()
end
show(found, class.method == method)
