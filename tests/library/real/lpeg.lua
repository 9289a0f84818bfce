-- LPeg keeps pointers into strings and userdata while it calls back into Lua.
local show = require "show"
local lpeg, re = require "lpeg", require "re"
local P, R, S, V, C, Ct = lpeg.P, lpeg.R, lpeg.S, lpeg.V, lpeg.C, lpeg.Ct

local operations = {
  ["+"] = function(a, b) return a + b end, ["-"] = function(a, b) return a - b end,
  ["*"] = function(a, b) return a * b end, ["/"] = function(a, b) return a / b end,
}
local function fold(left, operator, right) return operations[operator](left, right) end
local space = S " \n" ^ 0
local calculator = P {
  "sum",
  sum = lpeg.Cf(V "product" * lpeg.Cg(C(S "+-") * space * V "product") ^ 0, fold),
  product = lpeg.Cf(V "factor" * lpeg.Cg(C(S "*/") * space * V "factor") ^ 0, fold),
  factor = R "09" ^ 1 / tonumber * space + "(" * space * V "sum" * ")" * space,
} * -1

local expression = "1"
for index = 1, tonumber(arg[1]) or 60 do
  expression = ("(%s %s %d) + %d"):format(expression, ("+-*/"):sub(index % 4 + 1, index % 4 + 1), index, index)
  show(calculator:match(expression))
end

local word = lpeg.Cmt(C(R "az" ^ 1), function(_, position, text)
  if #text == 3 then collectgarbage() end
  return position, {text:upper()}
end)
show(Ct((word + 1) ^ 0):match(("the quick brown fox "):rep(8)))
show(lpeg.Cs((P "a" / {a = "<A>"} + R "09" / "%0%0" + 1) ^ 0):match(("banana 42 "):rep(200)))
show(re.compile [[
  record <- {| field (',' field)* |} !.
  field <- '"' {~ ([^"] / '""' -> '"')* ~} '"' / {[^,"]*}
]]:match 'one,"two ""2""",,four')
show(re.gsub("hello world", "[aeiou]", string.upper), re.find("a = 12", "[0-9]+"))
show(pcall(P, {V "missing"}))
show(pcall(re.compile, "[unclosed"))
