-- Programs may be deep, wide and long.
local function depth(remaining)
    return remaining == 0 and 0 or 1 + depth(remaining - 1)
end
assert(depth(190000) == 190000 and coroutine.wrap(depth)(190000) == 190000)

local threads = {}
for index = 1, 200000 do
    threads[index] = coroutine.wrap(function(kept) return kept + coroutine.yield() end)
    threads[index](index)
end
collectgarbage()
for index, resume in ipairs(threads) do
    assert(resume(1) == index + 1)
end
threads = nil

local list
for _ = 1, 10000000 do
    list = { list }
end
collectgarbage()
local length = 0
while list do
    length, list = length + 1, list[1]
end
assert(length == 10000000)

local COUNT = 100000
assert(load("local x = ...; return x" .. (" + x"):rep(COUNT))(1) == COUNT + 1)
assert(load("local x = ...; return x" .. (" and x"):rep(COUNT))(1) == 1)
assert(load("local t = {}; t.t = t; return t == t" .. (".t"):rep(COUNT))())
assert(load("local x = ...; if x then" .. (" elseif x then"):rep(COUNT) .. " else return 1 end")() == 1)
assert(#load("return {" .. ("{},"):rep(COUNT) .. "}")() == COUNT)
print("ok")
