-- A vocabulary of made-up words, of which the early ones come up most often.
local random = require("random")

local syllables = { "ka", "lo", "mi", "ren", "to", "sha", "vu", "pel", "an", "dor", "is", "que" }
local vocabulary = {}
for index = 1, 5000 do
    local word = ""
    for _ = 0, random(3) do
        word = word .. syllables[random(#syllables)]
    end
    vocabulary[index] = word
end

return function()
    return vocabulary[random(random(#vocabulary))]
end
