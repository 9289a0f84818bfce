-- Files that a program drops without closing them do not pile up, though they take few bytes.
local methods = getmetatable(io.stdout)
local close, open = methods.__gc, 0
function methods.__gc(file)
    open = open - 1
    close(file)
end

for _ = 1, 20000 do
    assert(io.open("/dev/null"))
    open = open + 1
    assert(open < 1000)
end
