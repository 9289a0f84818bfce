-- Runaway recursion of every kind is an error that can be caught, again and again.
local function overflows(expected, body, ...)
    for _ = 1, 2 do
        local succeeded, message = pcall(body, ...)
        assert(not succeeded and message:find(expected), message)
    end
end
local function compile(source)
    assert(load(source))
end

local function direct(depth) return 1 + direct(depth + 1) end
overflows("stack overflow", direct, 1)
overflows("stack overflow", function() return coroutine.wrap(direct)(1) end)
local function with_varargs(...) return 1 + with_varargs(1, 2, 3) end
overflows("stack overflow", with_varargs)

local mirror = setmetatable({}, {})
getmetatable(mirror).__index = function(self, key) return self[key] + 1 end
getmetatable(mirror).__tostring = function(self) return tostring(self) .. "" end
overflows("stack overflow", function() return mirror.x end)
overflows("stack overflow", tostring, mirror)

local function through_c() return (("x"):gsub(".", through_c)) end
overflows("stack overflow", through_c)
local function through_coroutines() return coroutine.wrap(through_coroutines)() end
overflows("stack overflow", through_coroutines)
local function through_pcall() error(select(2, pcall(through_pcall)), 0) end
overflows("stack overflow", through_pcall)
local function through_assert() assert(pcall(through_assert)) end
overflows("stack overflow", through_assert)
assert(not xpcall(direct, direct, 1))

for _, opening in ipairs({ "(", "{", "-", "f(", "a..", "2^", "function() return " }) do
    overflows("overflow", compile, "return " .. (opening .. " "):rep(100000))
end
overflows("overflow", compile, ("do "):rep(100000))
overflows("too complex", string.find, ("a"):rep(300000), (".?"):rep(300000))
overflows("too many results", table.unpack, {}, 1, 1e8)
print("ok")
