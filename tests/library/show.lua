-- Values as text that is the same in every run and every implementation.
local function show(value, depth)
  local kind = type(value)
  if kind == "string" then
    return (("%q"):format(value):gsub("\n", "n"))
  elseif kind == "number" then
    return value ~= value and "nan" or tostring(value)
  elseif kind ~= "table" then
    return (kind == "nil" or kind == "boolean") and tostring(value) or kind
  elseif depth > 5 then
    return "{...}"
  end
  local fields = {}
  for key, field in next, value do
    fields[#fields + 1] = show(key, depth + 1) .. "=" .. show(field, depth + 1)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}"
end

-- Prints a line of values.
return function(...)
  local values = table.pack(...)
  for index = 1, values.n do
    values[index] = show(values[index], 1)
  end
  io.write(table.concat(values, " "), "\n")
end
