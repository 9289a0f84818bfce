-- What random programs are made of. Every program ends, and prints the same on every Lua 5.4.
--
-- Each variable has a kind, so that most operations succeed: an int is always an integer, a num is
-- an integer or a float by turns, a list is a sequence of nums, a record has a class and the nums x
-- and y, and a func takes two nums and gives a num first.
--
-- In a form, $kind is an expression of that kind, @kind a variable, and ?name one of `choices`. In
-- statements, +kind declares a variable (=kind one that is never assigned), ` repeats the first
-- that was declared, and &kind is one variable throughout the statement.
local grammar = {}

local function words(text)
    local list = {}
    for word in text:gmatch("%S+") do
        list[#list + 1] = word
    end
    return list
end

grammar.choices = {
    arithmetic = words("+ + + - * * / // %"),
    bitwise = words("+ + - * & | ~ << >>"),
    order = words("< <= > >= == ~="),
    equality = words("== ~="),
    divisor = words("1 2 3 7 8 256 1000003 (-1) (-5) 0x100000000"),
    small = words("1 2 3"),
    field = words("x x y y z"),
    spare = words("p q r s"),
    class = words("Base Base Middle Leaf Computed"),
    rare = words("37 101 211"),
}

grammar.literals = {
    int = words([[0 1 1 2 3 5 10 (-1) (-7) 63 64 255 0x7fffffff 0x80000000 (1<<53)
        math.maxinteger math.mininteger]]),
    num = words("1 2 3 (-4) 0.5 1.0 1.5 (-2.25) 0.1 0.0 (-0.0) 1e15 (2^53) (2^63) math.huge"),
    str = { '""', '"a"', '"key"', '"12"', '"x"', '("long"):rep(11)' },
    bool = words("true false"),
    any = words("nil false true 0 2.5 'text' print"),
    list = { "{ 1, 2, 3 }", "{ 0.5, 1.5, 2.5, 3.5 }", "{ 1, 2.0, 3 }" },
    record = { "setmetatable({ x = 1, y = 2 }, ?class)", "setmetatable({ y = 0.5, x = 4 }, ?class)" },
    map = { "{}", "{ 1, 2, a = 3 }" },
    func = { "math.max", "math.min", "pass" },
}

grammar.expressions = {
    int = {
        "($int ?bitwise $int)", "($int ?bitwise $int)", "(@int + ?small)", "($int // ?divisor)",
        "($int % ?divisor)", "($int % ($int | 1))", "($int // ($int | 1))", "(- $int)", "(~ $int)",
        "#@list", "#$str", "#@record", "(($str):byte($int % 4) or 0)", "math.abs($int)",
        "($bool and $int or $int)", "count($any, pass($any, $any))", "math.max($int, $int)",
        "(math.tointeger(math.floor(@num % 1000.0)) or 0)", "#type($any)", "rawlen(@list)",
    },
    num = {
        "$int", "$int", "($num + $num)", "($num - @num)", "($num * $num)", "($num / $num)",
        "($num // ?divisor)", "($num % ?divisor)", "($num ?arithmetic 1.5)", "($num ^ 2)",
        "(- $num)", "@record.?field", "@record.?field", "@record:get()", "@record:add($num)",
        "(@list[$int % 8] or 0)", "@list[1]", "@list[#@list % 2 + 1]", "(@func($num, $num))",
        "math.min($num, $num)", "math.abs($num)", "math.sqrt($num)", "math.floor($int / 4)",
        "($bool and $num or $num)", "number($any)", "(@record + $num)", "@record($num)",
        "(select(?small, $num, $num, $num))", "(tonumber($str) or 0)", "(G or 0)", "('3' * $num)",
    },
    str = {
        "($str .. $str):sub(-50)", "($str .. $int):sub(-50)", "tostring($int)", "type($any)",
        "($str):sub($int % 5, $int % 7 - 3)", "string.char($int & 127)", "math.type($num)",
        "($bool and $str or $str)", "('%d'):format($int)",
    },
    bool = {
        "($num ?order $num)", "($num ?order $num)", "($int ?order $int)", "($str ?order $str)",
        "($any ?equality $any)", "(not $any)", "($bool and $bool)", "($bool or $bool)",
        "(@record < @record)", "(@int % ?divisor == 0)", "(type($any) == 'number')",
        "(@record ?equality @record)", "rawequal($any, $any)",
    },
    any = {
        "$num", "$int", "$str", "$bool", "@record", "@record.?spare", "@map[$str]", "@map[$int % 9]",
        "@list[$int % 50]", "($any and $any)", "($any or $any)", "rawget(@record, 'x')", "@map.?spare",
    },
    list = { "{ $num, $num }", "{ $num, pass($num, $num) }", "{ $int, $int, $int, $int }" },
    record = {
        "setmetatable({ x = $num, y = $num }, ?class)", "($bool and @record or @record)",
        "setmetatable({ ?spare = $any, y = $num, x = $num, z = $num }, ?class)",
    },
    map = { "{ [$str] = $any }", "{ ?spare = $any }" },
    func = { "($bool and @func or @func)" },
}

-- A value is computed before its place in a list, as computing it may shorten the list, and Luas
-- differ on the length of one with holes.
grammar.statements = {
    "local +int = $int", "local +num = $num", "local +num, +any = $num, $any", "local +str = $str",
    "local +list = $list", "local +record = $record", "local +map = $map",
    "local +num, +any, +any = @func($num, $num)", "local =record <close> = $record",
    "&int = &int ?bitwise $int", "&int = &int + $int", "@int = $int", "&num = &num + $num",
    "&num = &num * 0.5 + $num", "@num = $num", "@num, @num = $num, $num", "@any = $any",
    "@str = $str", "@bool = $bool", "@record = $record", "@list = $list", "@map = $map", "G = $num",
    "@record.?field = $num", "&record.x = &record.x + $int", "@record.?spare = $any",
    "@list[?small % 2 + 1] = $num", "do local value = $num; &list[$int % #&list + 1] = value end",
    "&list[1], &list[2] = &list[2], &list[1]",
    "if #&list < 30 then local value = $num; &list[#&list + 1] = value end",
    "if #&list < 30 then table.insert(&list, $num) end",
    "if #&list > 2 then @num = table.remove(&list) end",
    "if #&list > 2 then &list[#&list] = nil end",
    "@map[$str] = $any", "@map[$int % 9] = $any", "@map.?spare = $any", "@map[$int % 4 / 2] = $any",
    "note($any)", "note($num, $int)", "note(table.unpack(@list))", "note(@func($num, $num))",
    "for key, value in pairs(@map) do &int = &int + (digest(key) ~ digest(value)) end",
    "for key in pairs(&map) do if digest(key) % 2 == 0 then &map[key] = nil end end",
    "outcome(pcall(function(a, b) return a ?arithmetic b end, $any, $num))",
    "outcome(pcall(function(a, b) return a < b end, $any, $num))",
    "outcome(pcall(@func, $num, $num))",
    "do local point = { x = $num, y = $num }; point.x = point.x + $int; @num = point.x * point.y end",
    "do local pair = { $num, $any }; @num, @any = pair[1], pair[#pair] end",
    "do local grown = {}; for i = 1, $int % 12 do grown[i] = i * @num end; note_table(grown) end",
    "do local kept = $num; local function bump() kept = kept + 1 end; bump(); @num = kept end",
    "for i = 1, #&list do &list[i] = &list[i] * 0.5 + @int end",
    "for i = #&list, 1, -1 do &num = &num + &list[i] end",
    "for i = 1, #&str do &int = &int * 31 + &str:byte(i) end",
    "for i = 2, #&list do &list[i] = &list[i - 1] + @list[1] end",
    "for key, value in pairs(@record) do &int = &int + digest(key) * digest(value) end",
    "do local alias = @record; alias.x = $num; @num = @record.x end",
    "do local old = &record; &record = setmetatable({ x = old.y, y = $num }, getmetatable(old)) end",
    "do local fresh = { x = $num }; @map.p = fresh; @map[$str] = $any; note(fresh.x) end",
    "do local fresh = {}; if $bool then fresh.a = $any end; fresh.b = $num; note_table(fresh) end",
    "do local fresh = setmetatable({}, ?class); fresh.x, fresh.y = $num, $num; @record = fresh end",
    "do local fresh = { $num }; table.insert(fresh, $num); @num = table.remove(fresh) + #fresh end",
    "do local kept = $num; @map.q = function() return kept end; kept = kept + 1 end",
    "if type(&map.q) == 'function' and &map.q ~= print then note(&map.q()) end",
    "@map[print] = $any", "@map[true] = $any", "rawset(@record, 'y', $num)",
    "@int, @int, @int = $int, $int, $int", "@num, @any = select(?small, $num, $num, $num, $any)",
    "for _, value in next, @list do &int = &int + digest(value) end",
}

-- These happen once or seldom, when the code around them is already hot.
grammar.surprises = {
    "@num = $num + 0.5", "@num = $int", "@any = $any", "setmetatable(@record, ?class)",
    "?class.z = $num", "Leaf.z, Middle.z = nil", "Leaf.get = nil", "G = nil", "@record.z = nil",
    "?class.get = function(self) return self.y end", "@record.get = function() return 9 end",
    "?class.__len = function() return ?small end", "?class.?spare = $any", "@list[1] = 0.25",
    "@record[$int] = 1", "@list.?spare = 1", "collectgarbage()", "collectgarbage('step')",
    "setmetatable(@list, { __index = function() return 4 end })",
    "setmetatable(@map, { __index = Base })", "pass = function(...) return ... end",
}

-- An opening line, a closing line, and how often the body may run. A body that `leaves` may break;
-- one that is a `routine` is a function of its own.
grammar.blocks = {
    { "if $bool then", "end", 1 },
    { "if $bool then", "end", 1, otherwise = true },
    { "if $any then", "end", 1, otherwise = true },
    { "do", "end", 1 },
    { "for =int = 1, ?small + 1 do", "end", 4, leaves = true },
    { "for +int = $int % 4, 0, -1 do", "end", 4, leaves = true },
    { "for =num = 0.5, 2, 0.75 do", "end", 3, leaves = true },
    { "for =int = math.maxinteger - 2, math.huge, ?small do", "end", 3, leaves = true },
    { "for =int, +num in ipairs(@list) do if ` > 5 then break end", "end", 5, leaves = true },
    { "for =int, +num in pairs({ $num, $num }) do", "end", 2, leaves = true },
    { "do local =int = 0; while ` < 3 and $bool do ` = ` + 1", "end end", 3, leaves = true },
    { "do local =int = 0; repeat ` = ` + 1; do", "end until ` > 2 or $bool end", 3, leaves = true },
    { "do local =int = 0; ::back`:: do", "end ` = ` + 1; if ` < 2 then goto back` end end", 2 },
    { "do local =int = 0; if $bool then goto past` end do", "end ::past`:: end", 1 },
    { "outcome(pcall(function()", "if $bool then error($any) end end))", 1, routine = true },
    { "outcome(xpcall(function(+num, ...)", "return ... end, digest, $num, $any))", 1, routine = true },
    {
        "for yielded in coroutine.wrap(function() for =int = 1, 2 do",
        "coroutine.yield($num) end end) do note(yielded) end",
        2,
        routine = true,
    },
}

-- Definitions of a func: the opening and closing lines.
grammar.functions = {
    { "(+num, +num)", "return $num end" },
    { "(+num, +num)", "return $num, $any end" },
    { "(+num, +num, +any)", "if $bool then return $num end return $num, $num, $any end" },
    { "(+num, ...)", "return $num + count(...), ... end" },
    { "(...) local +num, +num = ...", "return $num end" },
    { "(+num, +num)", "if coroutine.isyieldable() then coroutine.yield($num) end return $num end" },
    { "(+num, +num)", "if $int % 64 == 0 then error($any) end return $num end" },
    { "(+num, +num)", "return @func($num, $num) end" },
}

return grammar
