-- Run with --max-heap=32M. Exhausted memory is an error that can be caught, and recovered from.
local hoarders = {
    function() local list; while true do list = { list } end end,
    function() local list = {}; for index = 1, math.huge do list[index] = index end end,
    function() local map = {}; for index = 1, math.huge do map["key" .. index] = true end end,
    function() local text = "x"; while true do text = text .. text end end,
    function() return ("x"):rep(1 << 30) end,
    function() error(select(2, load("return {" .. ("1,"):rep(4 << 20) .. "}")), 0) end,
    function()
        local last
        while true do
            local previous = last
            last = function() return previous end
        end
    end,
    function()
        local threads = {}
        while true do
            threads[#threads + 1] = coroutine.create(print)
        end
    end,
}
for index, hoard in ipairs(hoarders) do
    local succeeded, message = pcall(hoard)
    assert(not succeeded and message == "not enough memory", index)
    assert(#("y"):rep(4 << 20) == 4 << 20)
end

-- Chunks are collected too, with their compiled code.
local padding = ("x = x + 1\n"):rep(100)
for index = 1, 20000 do
    local rounds = index % 20 == 0 and 300 or 1
    assert(load("local x = 0; for _ = 1, ... do " .. padding .. " end return x")(rounds) == rounds * 100)
end
print("ok")
