-- A ray tracer on immutable vectors with operators: nearly every operation makes a table.
local size = tonumber(arg[1])

local Vector = {}
Vector.__index = Vector

local function vector(x, y, z)
    return setmetatable({ x = x, y = y, z = z }, Vector)
end

function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y, a.z - b.z) end
function Vector.__mul(a, scale) return vector(a.x * scale, a.y * scale, a.z * scale) end
function Vector:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end
function Vector:unit() return self * (1 / math.sqrt(self:dot(self))) end

local spheres = { { centre = vector(0.0, -1001.0, 0.0), radius = 1000.0, tint = vector(0.5, 0.5, 0.5) } }
for index = 1, 7 do
    local centre = vector(index * 1.3 - 5.2, index % 2 * 0.6 - 0.3, 5.0 + index % 3)
    spheres[#spheres + 1] = { centre = centre, radius = 0.7, tint = vector(index / 7, 0.4, 1 - index / 7) }
end
local light = vector(-0.5, 1.0, -0.6):unit()

local function nearest_hit(ray)
    local nearest
    for _, sphere in ipairs(spheres) do
        local offset = sphere.centre - ray.origin
        local along = offset:dot(ray.direction)
        local gap = sphere.radius * sphere.radius - offset:dot(offset) + along * along
        if gap > 0 then
            local distance = along - math.sqrt(gap)
            if distance > 1e-6 and (not nearest or distance < nearest.distance) then
                nearest = { sphere = sphere, distance = distance }
            end
        end
    end
    return nearest
end

local function trace(ray, bounces)
    local hit = nearest_hit(ray)
    if not hit then
        return vector(0.6, 0.7, 0.9)
    end
    local point = ray.origin + ray.direction * hit.distance
    local normal = (point - hit.sphere.centre):unit()
    local lit = nearest_hit({ origin = point, direction = light }) and 0.0 or normal:dot(light)
    local colour = hit.sphere.tint * (0.1 + math.max(lit, 0.0))
    if bounces > 0 then
        local reflected = ray.direction - normal * (2 * ray.direction:dot(normal))
        colour = colour + trace({ origin = point, direction = reflected }, bounces - 1) * 0.4
    end
    return colour
end

local total = vector(0.0, 0.0, 0.0)
for row = 1, size do
    for column = 1, size do
        local direction = vector(column / size - 0.5, 0.5 - row / size, 0.7):unit()
        total = total + trace({ origin = vector(0.0, 0.5, 0.0), direction = direction }, 3)
    end
end
print(("%.2f %.2f %.2f"):format(total.x, total.y, total.z))
