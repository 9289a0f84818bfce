-- One line allocates what survives; another fills the nursery, and so triggers the collections.
--   quern run samples/survivors.lua
--   quern report callgrind.out.* --event=PromotedBytes,MinorNs,Bytes --source
local kept, latest = {}, nil

local function remember(i)
  kept[i % 20000 + 1] = { id = i, score = i * 0.5 }
end

local function scribble(i)
  latest = { i, i, i, i, i, i, i, i, i, i, i, i }
end

for i = 1, tonumber(arg and arg[1]) or 100000 do
  remember(i)
  for j = 1, 30 do
    scribble(j)
  end
end
print(#kept, #latest)
