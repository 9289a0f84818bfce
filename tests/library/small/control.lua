local function depth(count) return count == 0 and 0 or 1 + depth(count - 1) end
local numbers = coroutine.wrap(function()
  local _ <close> = setmetatable({}, {__close = function() return {} end})
  for count = 100, 300, 100 do coroutine.yield {depth(count)} end
end)
local total = 0
for list in numbers do total = total + list[1] end
local _, message = xpcall(function() return total .. {} end, debug.traceback)
local function check(value, reason) return value or error(reason, 0) end
check(message:find "concatenate", message)
local double = check(load(string.dump(check(load "local n = ... return n * 2, 'constant'"))))
return tostring(double(total))
