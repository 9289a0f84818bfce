-- Classes and metatables may change while hot code relies on them.
local support = require("support")
local show, HOT = support.show, support.HOT

local function scenario(change)
    local Base = {}
    Base.__index = Base
    function Base:value() return self.amount end
    local Derived = setmetatable({}, Base)
    Derived.__index = Derived
    local object = setmetatable({ amount = 1 }, Derived)
    local run = load([[
        local object, HOT, change = ...
        local total = 0
        for round = 1, HOT * 2 do
            total = total + object:value() + (object.bonus or 0) + #object
            object.last = round
            if round == HOT + 10 then change() end
        end
        return total, rawget(object, "last")]], "=loop")
    support.try(run, object, HOT, function() change(object, Derived, Base) end)
end

local function hundred() return 100 end
scenario(function() end)
scenario(function(object) object.value = hundred end)
scenario(function(_, Derived) Derived.value = hundred end)
scenario(function(_, _, Base) Base.value = hundred end)
scenario(function(_, _, Base) rawset(Base, "value", nil) end)
scenario(function(_, _, Base) Base.bonus = 5 end)
scenario(function(object, _, Base) object.amount, Base.amount = nil, 0.5 end)
scenario(function(object) setmetatable(object, nil) end)
scenario(function(object) setmetatable(object, { __index = { value = hundred } }) end)
scenario(function(_, Derived) setmetatable(Derived, { __index = function() return hundred end }) end)
scenario(function(_, Derived) Derived.__index = { value = hundred, bonus = 1 } end)
scenario(function(_, Derived) Derived.__len = hundred end)
scenario(function(object, Derived) object.last, Derived.__newindex = nil, hundred end)
scenario(function(object) object[1], object[true] = 1, 2 end)
scenario(function(_, _, Base) Base.value = setmetatable({}, { __call = hundred }) end)
scenario(function(_, _, Base)
    for index = 1, 300 do
        Base["filler" .. index] = index
    end
    Base.value = hundred
end)

local meta = {}
local left, right = setmetatable({}, meta), setmetatable({}, meta)
local equal, holes = 0, 0
for round = 1, HOT * 2 do
    equal = equal + (left == right and 1 or 0)
    holes = holes + (left[1] or 0)
    if round == HOT then
        meta.__eq, meta.__index = hundred, hundred
    end
end
show(equal, holes)

local length, methods = 0, getmetatable("").__index
for round = 1, HOT * 2 do
    length = length + ("abc"):len()
    if round == HOT then
        getmetatable("").__index = { len = hundred }
    end
end
getmetatable("").__index = methods
show(length)
