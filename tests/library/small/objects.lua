local Stack = {}
Stack.__index = Stack
function Stack:push(...) for _, value in ipairs {...} do table.insert(self, value) end end
local stack, index = setmetatable({}, Stack), setmetatable({}, {__mode = "k"})
for number = 1, 40 do
  stack:push(function() return number end, {number})
  index[stack[#stack]], stack["key" .. number] = number, table.pack(number)
end
setmetatable({}, {__gc = function() stack.finalized = {} end})
collectgarbage()
return stack[79]() .. index[stack[80]] .. stack.key7.n
