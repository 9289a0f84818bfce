-- Park and Miller's generator. Its products fit in a float, so every Lua gives the same numbers.
local seed = 20240229

-- Returns an integer from 1 to `limit`.
return function(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit + 1
end
