-- No damaged binary chunk loads, and neither does one from the reference implementation.
local dump = string.dump(function(a) return function(b) return a .. b, 1.5, "constant" end end)
for position = 2, #dump do
    for bit = 0, 7 do
        local byte = string.char(dump:byte(position) ~ 1 << bit)
        local chunk, message = load(dump:sub(1, position - 1) .. byte .. dump:sub(position + 1))
        assert(not chunk and message:find("bad binary format"), position)
    end
end

local reference = assert(io.popen([[lua5.4 -e "io.write(string.dump(load('return 1')))"]]))
local chunk, message = load(reference:read("a"), "=foreign")
assert(reference:close())
assert(not chunk and message == "foreign: bad binary format (not compiled by Quern)", message)
print("ok")
