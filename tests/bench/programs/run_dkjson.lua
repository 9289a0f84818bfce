-- dkjson encodes and decodes a list of orders.
local json = require("dkjson")
local random = require("random")
local word = require("words")
local size = tonumber(arg[1])

local orders = {}
for id = 1, size do
    local items = {}
    for index = 1, random(5) do
        items[index] = { product = word(), count = random(9), price = random(9999) + 0.25 }
    end
    orders[id] = {
        id = id,
        paid = random(2) == 1,
        customer = { name = word() .. " " .. word(), note = 'said "' .. word() .. '"\n\tcaf\195\169' },
        items = items,
        tags = { word(), word() },
    }
end

local length, total = 0, 0
for round = 1, 4 do
    local text = json.encode(orders, { indent = round % 2 == 0 })
    length = length + #text
    orders = assert(json.decode(text))
end
for _, order in ipairs(orders) do
    total = total + #order.customer.note + order.items[1].price
end
print(("%d bytes, total %.2f"):format(length, total))
