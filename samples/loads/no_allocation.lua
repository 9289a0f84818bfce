-- Makes no garbage: shows what the loop itself costs.
return function()
  return true
end
