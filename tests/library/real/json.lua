-- dkjson, with and without LPeg, and cjson: each reads what the others write.
local show = require "show"
local dkjson, cjson = require "dkjson", require "cjson"
math.randomseed(7)

local function document(depth)
  local roll = math.random(depth > 3 and 4 or 6)
  if roll <= 4 then
    return ({math.random(-999, 999), math.random(999) / 8, math.random(2) == 1,
      ("\"\\\n\u{e9}/"):rep(math.random(0, 9)) .. math.random(99)})[roll]
  end
  local container = {}
  for index = 1, math.random(6) do
    container[roll == 5 and index or "key" .. index] = document(depth + 1)
  end
  return container
end

local order = {"key1", "key2", "key3", "key4", "key5", "key6"}
local with_lpeg = require("dkjson").use_lpeg()
for _ = 1, tonumber(arg[1]) or 200 do
  local value = {document(1)}
  local text = dkjson.encode(value, {indent = true, keyorder = order})
  show(text, cjson.decode(text), (with_lpeg.decode(text)), (dkjson.decode(cjson.encode(value))))
  show(dkjson.decode(text:sub(1, #text // 2)))
  show(pcall(cjson.decode, text:sub(1, #text // 2)))
end
show(cjson.decode "[null]"[1] == cjson.null, pcall(cjson.encode, {[1000] = 1}))
show(pcall(cjson.encode, print))
