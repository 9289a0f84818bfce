-- Runs each test in an empty folder. arg[1] is the folder of the programs; arg[2] picks tests.
local profile = require "profile"

local harness = { tiers = { "--no-jit", "", "--jit-eager" } }
local folder
local failures = 0

function harness.quote(text)
    return "'" .. text:gsub("'", [['\'']]) .. "'"
end

local function capture(command)
    local pipe = io.popen(command)
    local output = pipe:read "a"
    local _, how, code = pipe:close()
    return output, how == "signal" and 128 + code or code
end

harness.here = capture("pwd"):sub(1, -2)

-- Returns all that a bash command printed, and its status.
function harness.try(command)
    local quote = harness.quote
    return capture(("cd %s && PATH=%s:$PATH HERE=%s bash -c %s 2>&1"):format(
        quote(folder), quote(arg[1]), quote(harness.here), quote(command)))
end

function harness.shell(command)
    local output, status = harness.try(command)
    if status ~= 0 then
        error(("'%s' ended with %d:\n%s"):format(command, status, output), 2)
    end
    return output
end

function harness.write(name, text)
    local file <close> = assert(io.open(folder .. "/" .. name, "w"))
    file:write(text)
end

function harness.files()
    return (harness.shell("LC_ALL=C ls -A"):gsub("\n", " "):sub(1, -2))
end

-- The parts in the named files, in order.
function harness.parts(names)
    return profile.parse(harness.shell("gzip -cdf " .. names))
end

-- Traces the source text into the series "out". Returns the sum of its parts, and the parts.
function harness.trace(options, source)
    harness.write("main.lua", source)
    harness.output = harness.shell("quern run --callgrind-out-file=out " .. options .. " main.lua")
    local parts = harness.parts("$(ls -v | grep '^out[.]') out")
    return profile.sum(parts), parts
end

function harness.equal(found, expected, what)
    if found ~= expected then
        error(("%s is %s, not %s"):format(what or "it", found, expected), 2)
    end
end

function harness.contains(text, wanted)
    if not text:find(wanted, 1, true) then
        error(("no '%s' in:\n%s"):format(wanted, text), 2)
    end
end

function harness.test(name, body, ...)
    if arg[2] and not name:find(arg[2], 1, true) then
        return
    end
    folder = capture("mktemp -d"):sub(1, -2)
    local passed, message = xpcall(body, debug.traceback, ...)
    print(passed and "ok    " .. name or "FAIL  " .. name .. "\n" .. message)
    failures = failures + (passed and 0 or 1)
    os.execute("rm -rf " .. harness.quote(folder))
end

function harness.test_tiers(name, body)
    for _, tier in ipairs(harness.tiers) do
        harness.test(name .. " " .. tier, body, tier .. " ")
    end
end

function harness.finish()
    os.exit(failures == 0)
end

return harness
