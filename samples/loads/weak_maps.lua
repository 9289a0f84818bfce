-- Notes on objects, in a table with weak keys. The pile keeps half of the objects alive.
local SIZE = 176
local weak_keys = { __mode = "k" }

return function(bytes)
  local notes, kept = setmetatable({}, weak_keys), {}
  for i = 1, math.ceil(bytes / SIZE) do
    local object = { id = i }
    notes[object] = { seen = i }
    if i % 2 == 0 then
      kept[#kept + 1] = object
    end
  end
  return { notes, kept }
end
