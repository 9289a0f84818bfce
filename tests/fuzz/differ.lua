-- Runs random programs on lua5.4 and on Quern in several modes, and reports where they differ.
-- Usage: lua5.4 differ.lua QUERN-LUA FIRST-SEED LAST-SEED [MODE...]
-- A mode is a string of options. A program that shows a difference is cut down and left in the
-- current folder as seed-N.lua.
package.path = arg[0]:gsub("[^/]*$", "?.lua", 1)
local generate = require("generate")

local quern, first_seed, last_seed = arg[1], tonumber(arg[2]), tonumber(arg[3])
local modes = arg[4] and { table.unpack(arg, 4) } or { "", "--no-jit", "--jit-eager" }
local scratch = os.tmpname()

---@param path string
---@param prelude string
---@param lines string[]
local function save(path, prelude, lines)
    local file <close> = assert(io.open(path, "w"))
    assert(file:write(prelude, table.concat(lines, "\n"), "\n"))
end

---@param command string
---@return string output, boolean? succeeded
local function run(command)
    local pipe = assert(io.popen(("timeout 20 %s %s 2>&1"):format(command, scratch)))
    return pipe:read("a"), (pipe:close())
end

---@param prelude string
---@param lines string[]
---@param candidates string[]
---@return string? mode The first that differs.
---@return string? problem Why lua5.4 could not run the program.
local function find_difference(prelude, lines, candidates)
    save(scratch, prelude, lines)
    local expected, is_valid = run("lua5.4")
    if not is_valid then
        return nil, expected
    end
    for _, mode in ipairs(candidates) do
        local actual, succeeded = run(("'%s' %s"):format(quern, mode))
        if actual ~= expected or not succeeded then
            return mode
        end
    end
end

---The last line of the statement that starts at `first`.
---@param lines string[]
---@param first integer
---@return integer
local function statement_end(lines, first)
    local indent, last = lines[first]:find("%S"), first
    while lines[last + 1] and (lines[last + 1]:find("%S") > indent or lines[last]:find("%S") > indent
        or lines[last]:find("^ *else$")) do
        last = last + 1
    end
    return last
end

---Removes statements for as long as the difference stays.
---@param prelude string
---@param lines string[]
---@param mode string
---@return string[]
local function reduce(prelude, lines, mode)
    repeat
        local count, first = #lines, 1
        while first <= #lines do
            local rest = table.move(lines, 1, first - 1, 1, {})
            table.move(lines, statement_end(lines, first) + 1, #lines, first, rest)
            if find_difference(prelude, rest, { mode }) then
                lines = rest
            else
                first = first + 1
            end
        end
    until #lines == count
    return lines
end

local failures = 0
for seed = first_seed, last_seed do
    local prelude, lines = generate(seed)
    local mode, problem = find_difference(prelude, lines, modes)
    if mode or problem then
        local path = ("seed-%d.lua"):format(seed)
        save(path, prelude, mode and reduce(prelude, lines, mode) or lines)
        print(path, mode and ("differs in mode '%s'"):format(mode) or "is invalid: " .. problem)
        io.flush()
        failures = failures + 1
    end
end
os.remove(scratch)
print(("%d of %d programs failed"):format(failures, last_seed - first_seed + 1))
os.exit(failures == 0)
