-- The heap stays in proportion to what a program keeps.
local function megabytes()
    return collectgarbage("count") / 1024
end

-- One constructor serves a large class, and then a small one.
local function new() return {} end
local describe = load("local object = ..." .. (" object.field# = 1"):rep(20):gsub("()#", "%1"))
for _ = 1, 10 do
    describe(new())
end
local kept = {}
for i = 1, 500000 do
    kept[i] = new()
    kept[i].id = i
end
collectgarbage()
assert(megabytes() < 64, megabytes())
kept = {}

-- A game stops the collector, and takes a small step in each frame.
collectgarbage()
collectgarbage("stop")
for frame = 1, 400 do
    local pile = {}
    for i = 1, 5000 do
        pile[i] = { i }
    end
    kept[frame % 4] = pile
    collectgarbage("step", 1)
    assert(megabytes() < 64, megabytes())
end
print("ok")
