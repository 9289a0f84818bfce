-- Polymorphic objects: a simulation over a three-level class hierarchy.
local random = require("random")
local size = tonumber(arg[1])

local function class(parent)
    local new_class = setmetatable({}, parent)
    new_class.__index = new_class
    function new_class.new(...)
        local object = setmetatable({}, new_class)
        object:init(...)
        return object
    end
    return new_class
end

local Entity = class()
function Entity:init(x, y) self.x, self.y, self.health = x, y, 100 end
function Entity:update() end
function Entity:armour() return 0 end
function Entity:worth() return self.health end
function Entity:distance_to(other) return math.abs(self.x - other.x) + math.abs(self.y - other.y) end
function Entity:damage(amount)
    self.health = self.health - math.max(amount - self:armour(), 1)
    if self.health <= 0 then
        self.health = 100
    end
end

local Wall = class(Entity)
function Wall:armour() return 8 end

local Walker = class(Entity)
function Walker:init(x, y)
    Entity.init(self, x, y)
    self.dx, self.dy = random(5) - 3, random(5) - 3
end
function Walker:speed() return 1 end
function Walker:update()
    self.x = (self.x + self.dx * self:speed()) % 100
    self.y = (self.y + self.dy * self:speed()) % 100
end

local Runner = class(Walker)
function Runner:speed() return self.health > 50 and 3 or 2 end

local Soldier = class(Walker)
function Soldier:init(x, y)
    Walker.init(self, x, y)
    self.hits = 0
end
function Soldier:armour() return 3 end
function Soldier:worth() return Entity.worth(self) + self.hits end
function Soldier:update(neighbour)
    Walker.update(self)
    if self:distance_to(neighbour) < 40 then
        neighbour:damage(10)
        self.hits = self.hits + 1
    end
end

local Healer = class(Entity)
function Healer:update(neighbour) neighbour.health = math.min(neighbour.health + 2, 100) end

local classes = { Wall, Walker, Runner, Soldier, Healer }
local world = {}
for index = 1, 1000 do
    world[index] = classes[random(#classes)].new(random(100), random(100))
end
local total = 0
for tick = 1, size do
    for index, entity in ipairs(world) do
        entity:update(world[(index + tick) % #world + 1])
        total = total + entity:worth()
    end
end
print(("total %d"):format(total))
