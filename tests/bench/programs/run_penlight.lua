-- Penlight's lists, sets, classes, string tools, pretty printer, lexer, templates and XML.
local List = require("pl.List")
local OrderedMap = require("pl.OrderedMap")
local Set = require("pl.Set")
local class = require("pl.class")
local lexer = require("pl.lexer")
local pretty = require("pl.pretty")
local seq = require("pl.seq")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local template = require("pl.template")
local xml = require("pl.xml")
local random = require("random")
local word = require("words")
local size = tonumber(arg[1])

local Item = class()
function Item:_init(name) self.name = name end
local Book = class(Item)
function Book:_init(name, pages)
    self:super(name)
    self.pages = pages
end

local page = assert(template.compile([[
<shelf>
# for _, book in ipairs(books) do
  <book pages="$(book.pages)">$(book.name)</book>
# end
</shelf>]]))

local total = 0
for _ = 1, size do
    local books = List.range(1, 40):map(function() return Book(word(), random(900)) end)
    local names = books:map(function(book) return book.name end)
    local long = Set(names:filter(function(name) return #name > 7 end))
    total = total + Set.len(long * Set(names:slice(1, 20))) + #names:sorted():join(",")

    local by_name = OrderedMap()
    for book in books:iter() do
        by_name:set(stringx.title(book.name), { pages = book.pages, is_item = book:is_a(Item) })
    end
    local plain = tablex.deepcopy({ books = by_name:values():slice(1, 30) })
    local text = pretty.write(plain)
    assert(tablex.deepcompare(pretty.read(text), plain, true))
    for kind in lexer.lua(text) do
        total = total + #kind
    end
    total = total + seq(stringx.splitlines(text)):map(stringx.strip):map(string.len):reduce("+")

    local document = xml.parse(page:render({ books = books, ipairs = ipairs }), false, true)
    for element in document:childtags() do
        total = total + tonumber(element.attr.pages) + #stringx.split(element:get_text(), "a")
    end
end
print(("total %d"):format(total))
