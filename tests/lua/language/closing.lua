-- To-be-closed variables close in reverse order on every way out.
local support = require("support")
local show, try = support.show, support.try

local function resource(name, failure)
    return setmetatable({}, { __close = function(_, problem)
        show("closing", name, problem)
        if coroutine.isyieldable() then
            coroutine.yield(name)
        end
        if failure then
            error(failure, 0)
        end
    end })
end

local cases = {
    function()
        local a <close>, plain = resource("a"), 1
        local none <close> = false
        local b <close> = resource("b")
        return plain, table.unpack({ 2, 3 })
    end,
    function()
        for round = 1, 3 do
            local each <close> = resource(round)
            if round == 1 then goto continue end
            if round == 2 then break end
            ::continue::
        end
    end,
    function()
        local a <close> = resource("a", "from a")
        local b <close> = resource("b", "from b")
        error("from the body", 0)
    end,
    function()
        for key in next, { 1 }, nil, resource("loop") do
            return key
        end
    end,
    function()
        local count = 0
        repeat
            local each <close> = resource(count)
            count = count + 1
        until (function() return each and count == 2 end)()
    end,
}
for _, case in ipairs(cases) do
    try(case)
    local thread = coroutine.create(try)
    show(coroutine.resume(thread, case))
    while coroutine.status(thread) == "suspended" do
        show(coroutine.resume(thread))
    end
end

local thread = coroutine.create(function()
    local held <close> = resource("held", "while closing")
    coroutine.yield()
end)
coroutine.resume(thread)
show(coroutine.close(thread))
