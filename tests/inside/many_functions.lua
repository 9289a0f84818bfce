-- Prints a program of N hot functions, one on each line from line 2 on, with known calls:
-- f3k+1 calls f3k+2, which yields and then tail-calls f3k+3. Each chain runs in a coroutine.
local count = assert(math.tointeger(arg[1]))
print "local F, yield = {}, coroutine.yield"
local bodies = {
    [1] = function(n) return ("return F.f%d(x) + 1"):format(n + 1) end,
    [2] = function(n) return ("if x %% 16 == 0 then yield() end return F.f%d(x + 1)"):format(n + 1) end,
    [0] = function(n) return ("return #{ x, %d }"):format(n) end,
}
for n = 1, count do
    print(("function F.f%d(x) %s end"):format(n, bodies[n % 3](n)))
end
print(([[
local function repeat_chain(first)
    local sum = 0
    for x = 1, 150 do sum = sum + first(x) end
    return sum
end
for _ = 1, 10 do repeat_chain(math.abs) end -- So that it is compiled before the first chain.
local total = 0
for n = 1, %d, 3 do
    local step, sum = coroutine.wrap(repeat_chain), nil
    repeat sum = step(F["f" .. n]) until sum
    total = total + sum
end
print(total)]]):format(count))
