-- A tour of Penlight: classes, lists, text, templates, a lexer, XML and dates.
local show = require "show"
local class, List, tablex = require "pl.class", require "pl.List", require "pl.tablex"
local stringx, pretty, seq = require "pl.stringx", require "pl.pretty", require "pl.seq"
local utils, lexer, xml = require "pl.utils", require "pl.lexer", require "pl.xml"

local Animal = class()
function Animal:_init(name) self.name = name end
function Animal:__tostring() return self.name .. " says " .. self:speak() end
local Cat = class(Animal)
function Cat:_init(name) self:super(name) end
function Cat.speak() return "meow" end
show(tostring(Cat "Tom"), Cat "Tom":is_a(Animal))

local numbers = List.range(1, 200):map(function(n) return n * n % 37 end):filter "|n| n > 5"
show(tostring(numbers:sorted()), numbers:reduce "+", numbers:slice(3, 9):join "-")
show(tablex.deepcompare(tablex.deepcopy {a = {numbers}}, {a = {numbers}}), tablex.count_map(numbers))
show(seq.copy(seq.unique(seq.list(numbers))), tablex.size(require "pl.Set"(numbers)))
show(pretty.write {1, {x = "a\n", y = {true}}, z = 1.5}, pretty.read "{a = {1, 2}, 'b'}")

local source = assert(utils.readfile(package.searchpath("pl.stringx", package.path)))
local tokens = {}
for kind in lexer.lua(source) do tokens[kind] = (tokens[kind] or 0) + 1 end
show(tokens, #stringx.splitlines(source), stringx.count(source, "function"))
show(stringx.title "the quick fox", stringx.center("x", 9, "*"), stringx.split(" a  b c "))
show(require "pl.text".wrap(source:sub(1, 600), 30))
show(require "pl.template".substitute("# for i = 1, 3 do\n$(i): $(name)\n# end\n", {name = "n"}))
show(require "pl.comprehension".new() "x * y for x = 1, 4 for y = 1, 3 if x ~= y" ())

local document = xml.basic_parse "<list><item id='1'>one &amp; two</item><item id='2'/></list>"
show(xml.tostring(document, "", "  "), document:child_with_name "item":get_text())
show(require "pl.path".normpath "/a/./b/../c//d", require "pl.path".splitext "x.tar.gz")
show(require "pl.config".read(require "pl.stringio".open "[main]\nsize = 10\nnames = a,b\n"))
show(require "pl.array2d".transpose {{1, 2, 3}, {4, 5, 6}})
