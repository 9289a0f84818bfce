-- A plain reader of what `quern run` writes, independent of the product's.
--
-- A part's rows are {name, line, callee or nil, calls, EVENT = cost}, keyed by the first three.
local profile = {}
local Part = {}
Part.__index = Part

local function add_row(part, name, line, callee, calls, costs)
    local key = ("%s:%d%s"):format(name, line, callee and " -> " .. callee or "")
    local row = part.rows[key] or { name = name, line = line, callee = callee, calls = 0 }
    part.rows[key] = row
    row.calls = row.calls + calls
    for _, event in ipairs(part.events) do
        row[event] = (row[event] or 0) + (costs[event] or 0)
    end
end

local function read_costs(part, text)
    local costs, index = {}, 0
    for word in text:gmatch "%S+" do
        index = index + 1
        costs[part.events[index]] = assert(word:find "^%d+$" and math.tointeger(word), word)
    end
    return costs
end

-- Checks that each part is whole, and that its totals are the sums of its self costs.
function profile.parse(text)
    local parts, part, names, name, callee, calls = {}, nil, {}, nil, nil, 0
    local function read_name(field)
        local id, spelled = field:match "^(%(%d+%)) ?(.*)"
        names[id or field] = spelled ~= "" and (spelled or field) or names[id]
        return assert(names[id or field])
    end
    for line in text:gmatch "[^\n]+" do
        local key, value = line:match "^(%a+)[:=] ?(.*)"
        if key == "part" then
            assert(not part, "a part has no end")
            part, names = setmetatable({ rows = {}, events = {} }, Part), {}
        elseif key == "desc" then
            part.trigger = value:match "^Trigger: (.*)" or part.trigger
        elseif key == "events" then
            value:gsub("%S+", function(event) table.insert(part.events, event) end)
        elseif key == "fn" then
            name = read_name(value)
        elseif key == "cfn" then
            callee = read_name(value)
        elseif key == "calls" then
            calls = math.tointeger(value:match "%d+")
        elseif key == "totals" then
            for event, total in pairs(read_costs(part, value)) do
                assert(part:self(event) == total, "wrong total of " .. event)
            end
            parts[#parts + 1], part = part, nil
        elseif not key and line:find "^%d" then
            local number, costs = line:match "^(%d+)(.*)"
            add_row(part, name, math.tointeger(number), callee, calls, read_costs(part, costs))
            callee, calls = nil, 0
        end
    end
    assert(#parts > 0 and not part, "a part has no end")
    return parts
end

function profile.sum(parts)
    local sum = setmetatable({ rows = {}, events = parts[1].events }, Part)
    for _, part in ipairs(parts) do
        for _, row in pairs(part.rows) do
            add_row(sum, row.name, row.line, row.callee, row.calls, row)
        end
    end
    return sum
end

-- "f" stands for itself and for "f [file:line]"; nil for any name.
local function is_named(name, wanted)
    return not wanted or name == wanted or name:sub(1, #wanted + 2) == wanted .. " ["
end

function Part:self(event, name, line)
    local sum = 0
    for _, row in pairs(self.rows) do
        if not row.callee and is_named(row.name, name) and (not line or row.line == line) then
            sum = sum + row[event]
        end
    end
    return sum
end

-- `event` may be "calls".
function Part:edge(event, caller, callee, line)
    local sum = 0
    for _, row in pairs(self.rows) do
        if row.callee and is_named(row.name, caller) and is_named(row.callee, callee)
            and (not line or row.line == line) then
            sum = sum + row[event]
        end
    end
    return sum
end

function Part:calls(caller, callee, line)
    return self:edge("calls", caller, callee, line)
end

function Part:inclusive(event, name)
    return self:self(event, name) + self:edge(event, name)
end

-- Whether a reader adds up incoming or outgoing edges.
function Part:assert_inclusive_within_total()
    for _, event in ipairs(self.events) do
        local incoming, outgoing, total = {}, {}, self:self(event)
        for _, row in pairs(self.rows) do
            outgoing[row.name] = (outgoing[row.name] or 0) + row[event]
            if row.callee then
                incoming[row.callee] = (incoming[row.callee] or 0) + row[event]
            end
        end
        for name, cost in pairs(outgoing) do
            assert((incoming[name] or 0) <= cost and cost <= total, event .. " of " .. name)
        end
    end
end

-- Compares every row. Calls into the runtime's gc_ frames count only with `with_runtime`.
function Part:assert_same(other, events, with_runtime)
    local differences = {}
    for key, row in pairs(profile.sum({ self, other }).rows) do
        for _, event in ipairs(events) do
            local mine, theirs = (self.rows[key] or {})[event], (other.rows[key] or {})[event]
            local skipped = event == "calls" and (row.callee or ""):find "^gc_" and not with_runtime
            if (mine or 0) ~= (theirs or 0) and not skipped then
                table.insert(differences, ("%s of %s: %s, %s"):format(event, key, mine, theirs))
            end
        end
    end
    table.sort(differences)
    assert(#differences == 0, table.concat(differences, "\n", 1, math.min(#differences, 12)))
end

return profile
