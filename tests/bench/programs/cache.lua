-- A least-recently-used cache: old tables keep receiving young objects.
local random = require("random")
local size = tonumber(arg[1])

local Cache = {}
Cache.__index = Cache

function Cache.new(capacity)
    local ring = {}
    ring.newer, ring.older = ring, ring
    return setmetatable({ capacity = capacity, count = 0, entries = {}, ring = ring }, Cache)
end

local function unlink(entry)
    entry.newer.older, entry.older.newer = entry.older, entry.newer
end

function Cache:make_newest(entry)
    local ring = self.ring
    entry.older, entry.newer = ring.older, ring
    ring.older.newer = entry
    ring.older = entry
end

function Cache:get(key)
    local entry = self.entries[key]
    if entry then
        unlink(entry)
        self:make_newest(entry)
        return entry.value
    end
end

function Cache:put(key, value)
    if self.count == self.capacity then
        local oldest = self.ring.newer
        unlink(oldest)
        self.entries[oldest.key] = nil
    else
        self.count = self.count + 1
    end
    local entry = { key = key, value = value }
    self.entries[key] = entry
    self:make_newest(entry)
end

local capacity = math.ceil(size / 40)
local cache = Cache.new(capacity)
local hits, total = 0, 0
for request = 1, size do
    local id = random(random(capacity * 6))
    local key = "user:" .. id
    local profile = cache:get(key)
    if profile then
        hits = hits + 1
        profile.session = { started = request, previous = profile.session.started }
    else
        profile = { id = id, scores = { id % 7, id % 11, id % 13 }, session = { started = 0 } }
        cache:put(key, profile)
    end
    total = total + profile.scores[2] + (profile.session.previous or 0) % 10
end
print(("%d hits, total %d"):format(hits, total))
