-- Hot code keeps its objects alive and in order across collections.
local support = require("support")
local show, HOT = support.show, support.HOT

local old, cell = { slots = {} }, nil
local function remember(value) cell = value end
collectgarbage()
for round = 1, HOT * 2 do
    local young = { round, next = old.head, text = "n" .. round }
    old.head, old.slots[round % 16 + 1] = young, { young }
    remember(function() return young end)
    setmetatable(old, { __index = young })
    if round % 97 == 0 then
        collectgarbage("step")
    end
end
local total, node = 0, old.head
while node do
    total, node = total + node[1] + #node.text, node.next
end
show(total, old.slots[3][1].text, cell().text, old.text)

local weak, finalized = setmetatable({}, { __mode = "v" }), 0
local meta = { __gc = function() finalized = finalized + 1 end }
local function litter()
    for round = 1, HOT do
        weak[round] = setmetatable({}, meta)
    end
end
litter()
collectgarbage()
collectgarbage()
show(next(weak), finalized)
