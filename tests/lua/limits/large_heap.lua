-- A gigabyte of live data survives a collection.
local blocks, filler = {}, ("x"):rep(1 << 16)
for index = 1, 1 << 14 do
    blocks[index] = { text = filler .. index }
end
collectgarbage()
assert(collectgarbage("count") > 1 << 20)
for index, block in ipairs(blocks) do
    assert(block.text:sub(#filler + 1) == tostring(index))
end
print("ok")
