-- The start of every generated program: ways to observe values, and classes to call.
local hash = 0
local function digest(value)
    local kind = math.type(value) or type(value)
    if kind == "integer" then
        return value
    elseif kind == "float" then
        return value ~= value and 11 or string.unpack("i8", string.pack("d", value)) + 13
    elseif kind == "string" then
        return #value * 257 + (value:byte(1) or 0) * 31 + (value:byte(-1) or 0)
    end
    return value == true and 17 or #kind
end
local function note(...)
    for index = 1, select("#", ...) do
        hash = hash * 1000003 + digest((select(index, ...)))
    end
end
local function note_table(t)
    for key, value in next, t do
        hash = hash + (digest(value) ~ digest(key) * 8191)
    end
end
-- Releases of Lua 5.4 differ in the lines and variable names of some messages.
local function outcome(succeeded, result, ...)
    if not succeeded and type(result) == "string" then
        result = result:gsub("[^ ]*:%d+: ", ""):gsub(" %(.-%)", ""):gsub(" to '.-'", "")
    end
    note(succeeded, result, ...)
    return result
end
-- Bounds the trees of calls.
local FUEL = 5000
local fuel = FUEL
local function spend()
    fuel = fuel - 1
    if fuel < 0 then error("out of fuel") end
end
local function report(name, succeeded, ...)
    fuel = FUEL
    local result = outcome(succeeded, ...)
    print(name, hash, not succeeded and type(result) == "string" and result)
end
local function pass(...) return ... end
local function count(...) return select("#", ...) end
local function number(value) return math.type(value) and value or 1 end

local Base = { z = 3 }
Base.__index = Base
function Base:get() return self.x end
function Base:add(amount) self.y = self.y + amount; return self.y end
function Base.__add(left, right) return number(left) + number(right) end
function Base.__lt(left, right) return left.x < right.x end
function Base.__eq(left, right) return left.x == right.x end
function Base:__len() return 2 end
function Base:__call(amount) return self.x - amount end
function Base:__close() note(self.x) end
local function subclass(parent)
    local class = setmetatable({}, parent)
    for _, name in ipairs({ "__add", "__lt", "__eq", "__len", "__call", "__close" }) do
        class[name] = parent[name]
    end
    class.__index = class
    return class
end
local Middle = subclass(Base)
function Middle:get() return self.x * 2 end
local Leaf = subclass(Middle)
local Computed = subclass(Base)
function Computed.__index(_, key) return Middle[key] end
function Computed.__newindex(self, key, value) rawset(self, key, value) end
