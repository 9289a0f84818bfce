local parts = {}
for word, digits in ("one1 two22 three333"):gmatch "(%a+)(%d+)" do
  parts[#parts + 1] = ("%-6s%5.1f"):format(word:upper(), tonumber(digits))
end
table.sort(parts, function(left, right) return left .. "" > right .. "" end)
local text = table.concat(parts, ("-"):rep(300)):gsub("%-+", function(run) return #run end)
return text .. string.unpack("s2", string.pack("s2", utf8.char(72, 228))) .. os.date("!%Y", 0)
