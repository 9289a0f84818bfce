-- Reads profiles written without compression into one list of
-- {object, file, name, address, line, cost, callee, calls}; `cost` is that of the first event.
local harness = require "harness"
local rows = { plain = " --compress-strings=no --compress-pos=no " }

function rows.read(files)
    local list, now = {}, {}
    for line in harness.shell("cat " .. files):gmatch "[^\n]+" do
        local key, value = line:match "^(%a+)=(.*)"
        if key == "fn" or key == "cfn" then
            now[key] = value:gsub("'%d+$", "")
        elseif key then
            now[(key == "fi" or key == "fe") and "fl" or key] = value
        elseif line:find "^%d" then
            local address, rest = line:match "^(0x%x+) (.*)"
            local number, cost = (rest or line):match "^(%d+) ?(%d*)"
            list[#list + 1] = {
                object = now.ob, file = now.fl, name = now.fn, callee = now.calls and now.cfn,
                address = tonumber(address), line = tonumber(number), cost = tonumber(cost) or 0,
                calls = now.calls and tonumber(now.calls:match "%d+"),
            }
            now.calls = nil
        end
    end
    return list
end

-- calls[caller][callee] is a count.
function rows.graph(list)
    local calls = setmetatable({}, { __index = function(self, name) self[name] = {} return self[name] end })
    for _, row in ipairs(list) do
        if row.callee then
            calls[row.name][row.callee] = (calls[row.name][row.callee] or 0) + row.calls
        end
    end
    return calls
end

return rows
