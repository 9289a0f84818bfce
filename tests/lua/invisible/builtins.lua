-- Library functions that compiled code handles itself still take odd arguments.
local support = require("support")

local function case(expression, usual, ...)
    local call = load("local a, b, c = ...; return " .. expression, "=builtin")
    for _ = 1, support.HOT do
        call(usual())
    end
    print(expression)
    for _, arguments in ipairs({ ... }) do
        support.try(call, table.unpack(arguments, 1, 3))
    end
end
local function always(...)
    local values = table.pack(...)
    return function() return table.unpack(values, 1, values.n) end
end
local proxy = setmetatable({}, {
    __len = function() return 2 end,
    __index = function(_, key) return key end,
    __newindex = function(_, ...) support.show(...) end,
    __tostring = function() return "proxy" end,
    __metatable = "locked",
})

case("a:byte(b)", always("abc", 2), { "abc", -1 }, { "abc", 0 }, { "abc", 4 }, { "abc", 1.0 }, { "", nil })
case("a:sub(b, c)", always("abcdef", 2, 3), { "abc", -2, -1 }, { "abc", 0, 9 }, { "abc", 3, 1 },
    { "abc", math.mininteger, math.maxinteger }, { "abc", 2 }, { "abc", 1.5, 2 })
case("string.char(a)", always(65), { 0 }, { 255 }, { 256 }, { -1 }, { "66" })
case("string.len(a)", always("abc"), { 123 }, { {} })
case("select(a, b, c)", always(1, 2, 3), { 2, 1, 2 }, { 3 }, { -1, 1, 2 }, { -3 }, { "#" })
case("tonumber(a)", always("1"), { "0x10" }, { "z" }, { 1.5 }, { {} }, {})
case("tostring(a)", always(1), { 1.0 }, { proxy }, {}, { "s" })
case("math.type(a), type(a)", always(1), { 1.0 }, { "1" }, { print }, { false })
case("math.floor(a)", always(1.5), { -0.5 }, { 1e300 }, { "2.5" }, { 3 }, {})
case("math.max(a, b)", always(1, 2), { 1, 1.0 }, { 1.0, 1 }, { 0.0, -0.0 }, { 1 })
case("assert(a, b)", always(1, 2), { false, "message" }, { nil, nil }, { 0 })
case("getmetatable(a)", always({}), { proxy }, { "" }, { 1 })
case("setmetatable(a, b)", always({}, {}), { proxy, {} }, { {}, nil }, { {}, 1 }, { 1, {} })
case("rawget(a, b), rawlen(a), rawequal(a, b)", always({ 1 }, 1), { proxy, 1 }, { { 5 }, 1.0 }, { "s", 1 })
case("table.unpack(a)", always({ 1, 2 }), { {} }, { proxy }, { { 1, 2, 3 } })
case("table.insert(a, b), #a", always({}, 1), { proxy, 5 }, { {}, nil }, { 1, 1 })
case("table.remove(a)", function() return { 1 } end, { {} }, { proxy }, { { [0] = 7 } })
case("next(a, b)", always({ 1 }), { {} }, { { 1, 2 }, 1 }, { { 1 }, 1 }, { {}, "x" })
case("pcall(a, b)", always(math.abs, 1), { error, "thrown" }, { nil }, { error })
-- Every tier draws the same numbers, however often it draws again.
math.randomseed(7)
case("math.random()", always(), {}, {})
case("math.random(a)", always(5), { 1 }, { 0 }, { -1 }, { 9.0 }, { 1.5 }, { "6" }, { math.maxinteger })
case("math.random(a, b)", always(-3, 5), { 4, 4 }, { 5, 4 }, { 1.0, 9 }, { math.mininteger, math.maxinteger })
