local file <close> = assert(io.tmpfile())
file:write(("line\n"):rep(200), 12.5):seek "set"
local count = 0
for line in file:lines "L" do count = count + #line end
file:seek "set"
package.preload.answer = function() return {42} end
return count .. #file:read "a" .. require "answer"[1] .. debug.getinfo(1, "SlL").currentline
