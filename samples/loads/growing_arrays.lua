-- Arrays of up to 2,000 numbers, which grow one element at a time.
local ELEMENT_SIZE = 12

return function(bytes)
  local pile, left = {}, math.ceil(bytes / ELEMENT_SIZE)
  while left > 0 do
    local array, length = {}, math.min(left, #pile * 37 % 2000 + 1)
    for i = 1, length do
      array[i] = i
    end
    pile[#pile + 1] = array
    left = left - length
  end
  return pile
end
