-- Printing that is the same on every Lua 5.4, and tells apart all values that differ.
local support = {}

-- More repetitions than it takes for code to be compiled.
support.HOT = 300

function support.text(value)
    if math.type(value) == "float" then
        return value ~= value and "nan" or ("%.17gf"):format(value)
    elseif type(value) == "string" then
        return ("%q"):format(value)
    elseif type(value) == "number" or type(value) == "boolean" or value == nil then
        return tostring(value)
    end
    return type(value)
end

function support.join(...)
    local parts = table.pack(...)
    for index = 1, parts.n do
        parts[index] = support.text(parts[index])
    end
    return table.concat(parts, " ")
end

function support.show(...)
    print(support.join(...))
end

function support.try(...)
    support.show(pcall(...))
end

-- Calls the function until it is hot, and returns the last results.
function support.heat(body, ...)
    for _ = 1, support.HOT do
        body(...)
    end
    return body(...)
end

-- Runs source text, and shows its results or its syntax or runtime error.
function support.run(source)
    local chunk, message = load(source, "=source")
    if chunk then
        support.try(chunk)
    else
        support.show(message)
    end
end

support.numbers = {
    0, 1, -1, 2, -3, 63, 64, -64, 1 << 31, (1 << 53) + 1, math.maxinteger, math.mininteger,
    0.0, -0.0, 0.5, -1.5, 3.0, 2.0 ^ 53, 2.0 ^ 63, -2.0 ^ 63, 1e308, 1 / 0, -1 / 0, 0 / 0,
}

return support
