-- Compression: LZW, then Huffman codes packed into bytes, and all the way back.
local word = require("words")
local size = tonumber(arg[1])

local function lzw_encode(text)
    local codes, next_code, output, prefix = {}, 256, {}, ""
    for byte = 0, 255 do
        codes[string.char(byte)] = byte
    end
    for character in text:gmatch(".") do
        if codes[prefix .. character] then
            prefix = prefix .. character
        else
            output[#output + 1] = codes[prefix]
            if next_code < 4096 then
                codes[prefix .. character], next_code = next_code, next_code + 1
            end
            prefix = character
        end
    end
    output[#output + 1] = codes[prefix]
    return output
end

local function lzw_decode(codes)
    local phrases, output, previous = {}, {}, nil
    for byte = 0, 255 do
        phrases[byte] = string.char(byte)
    end
    for index, code in ipairs(codes) do
        local phrase = phrases[code] or previous .. previous:sub(1, 1)
        if previous and #phrases < 4095 then
            phrases[#phrases + 1] = previous .. phrase:sub(1, 1)
        end
        output[index], previous = phrase, phrase
    end
    return table.concat(output)
end

local function huffman_tree(symbols)
    local leaves, queue = {}, {}
    for _, symbol in ipairs(symbols) do
        if not leaves[symbol] then
            leaves[symbol] = { symbol = symbol, weight = 0 }
            queue[#queue + 1] = leaves[symbol]
        end
        leaves[symbol].weight = leaves[symbol].weight + 1
    end
    table.sort(queue, function(a, b)
        return a.weight > b.weight or a.weight == b.weight and a.symbol < b.symbol
    end)
    while #queue > 1 do
        local node = { table.remove(queue), (table.remove(queue)) }
        node.weight = node[1].weight + node[2].weight
        node[1].parent, node[2].parent = node, node
        local place = #queue
        while place > 0 and queue[place].weight < node.weight do
            place = place - 1
        end
        table.insert(queue, place + 1, node)
    end
    return queue[1], leaves
end

local function pack(symbols, leaves)
    local bytes, pending, scale = {}, 0, 1
    local function put_path(node)
        if node.parent then
            put_path(node.parent)
            pending, scale = pending + (node.parent[2] == node and scale or 0), scale * 2
            if scale == 256 then
                bytes[#bytes + 1], pending, scale = string.char(pending), 0, 1
            end
        end
    end
    for _, symbol in ipairs(symbols) do
        put_path(leaves[symbol])
    end
    return table.concat(bytes) .. string.char(pending)
end

local function unpack_symbols(packed, root, count)
    local symbols, node = {}, root
    for position = 1, #packed do
        local byte = packed:byte(position)
        for _ = 1, 8 do
            node, byte = node[byte % 2 + 1], math.floor(byte / 2)
            if node.symbol then
                if #symbols < count then
                    symbols[#symbols + 1] = node.symbol
                end
                node = root
            end
        end
    end
    return symbols
end

local before, after = 0, 0
for _ = 1, size do
    local words = {}
    for index = 1, 10000 do
        words[index] = word()
    end
    local text = table.concat(words, " ")
    local codes = lzw_encode(text)
    local root, leaves = huffman_tree(codes)
    local packed = pack(codes, leaves)
    assert(lzw_decode(unpack_symbols(packed, root, #codes)) == text)
    before, after = before + #text, after + #packed
end
print(("%d bytes to %d"):format(before, after))
