-- Random programs whose functions call each other in every way that Lua has. Each counts its own
-- calls and prints them at the end, as "f3 120".
local FUNCTIONS = 7

local statements = {
    "x = x + (@(n - 1) or 0)",
    "if x % 3 == 0 then return @(n - 1) end",
    "if x % 5 == 1 then x = x * 2 % 1000 else x = x + 0.5 // 1 end",
    "for i = 1, x % 4 do\n kept[i] = { x, y = i }\n end",
    "for _, v in ipairs(kept) do x = x + v.y end",
    "for k in pairs(kept) do x = x + k end",
    "x = x + select('#', pcall(@, n - 1))",
    "xpcall(@, function() return 1 end, n - 1)",
    "if x % 11 == 0 then error(x) end",
    "x = x + ({ 1, 2, 3, 4, 5, 6, 7, 8, 9 })[x % 10 + 1]\n kept[1] = { y = 1 }",
    "x = x + (coroutine.wrap(@)(n - 1) or 0)",
    "if coroutine.isyieldable() then coroutine.yield(1) end",
    "resume(x % 3 + 1, @, n - 1)",
    "x = x + (setmetatable({}, { __index = function(_, k) return @(k) end })[n - 1] or 0)",
    "x = x + (setmetatable({}, { __call = function(_, k) return @(k) end })(n - 1) or 0)",
    "do\n local _ <close> = setmetatable({}, { __close = function() @(n - 2) end })\n @(n - 1)\n end",
    "string.gsub('a', '.', function() @(n - 1) end)",
    "x = x + #(x .. 'a') + math.floor(x / 3) + math.max(n, 2)",
    "x = x + (spread(@, n - 1, x) or 0)",
    "x = x + (all[x % #all + 1](n - 1) or 0)",
    "while x % 4 ~= 0 do x = x + 1 end",
    "if x % 7 == 0 then return math.abs(x) end",
}

local prelude = [[
local calls, kept, threads, all, x0 = {}, {}, {}, {}, 0
local function spread(f, ...) return f(...) end
local function resume(slot, f, n)
    if not threads[slot] or coroutine.status(threads[slot]) == "dead" then
        threads[slot] = coroutine.create(f)
    end
    coroutine.resume(threads[slot], n)
end
]]

return function(seed)
    math.randomseed(seed)
    local lines = { prelude }
    local function add(text, ...) table.insert(lines, text:format(...)) end
    for index = 1, FUNCTIONS do
        add("local f%d; calls[%d] = 0", index, index)
    end
    for index = 1, FUNCTIONS do
        add("function f%d(n)\n calls[%d] = calls[%d] + 1", index, index, index)
        add(" if n <= 0 then return 1 end\n x0 = (x0 * 31 + 7) %% 1009\n local x = x0")
        for _ = 1, math.random(2, 5) do
            add(" %s", (statements[math.random(#statements)]:gsub("@", function()
                return "f" .. math.random(FUNCTIONS)
            end)))
        end
        add(" return x %% 100\nend\nall[%d] = f%d", index, index)
    end
    add("for round = 1, 700 do pcall(all[round %% #all + 1], 4) end")
    add("for index, count in ipairs(calls) do print('f' .. index .. ' ' .. count) end")
    return table.concat(lines, "\n")
end
