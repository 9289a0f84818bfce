-- Connect Four against itself: alpha-beta search with a table of positions already seen.
local random = require("random")
local depth = tonumber(arg[1])

local WIDTH, HEIGHT = 7, 6
local DIRECTIONS = { { 1, 0 }, { 0, 1 }, { 1, 1 }, { 1, -1 } }
local ORDER = { 4, 3, 5, 2, 6, 1, 7 }

local board, keys, position_key, visited = {}, {}, 0, 0
for column = 1, WIDTH do
    board[column], keys[column] = {}, {}
    for row = 1, HEIGHT do
        keys[column][row] = { red = random(1000000000) * 1021, yellow = random(1000000000) * 1019 }
    end
end
local opponent = { red = "yellow", yellow = "red" }

local function drop(column, player)
    table.insert(board[column], player)
    position_key = position_key + keys[column][#board[column]][player]
end

local function lift(column)
    local row = #board[column]
    position_key = position_key - keys[column][row][table.remove(board[column])]
end

local function run_length(column, row, dx, dy, player)
    local length = 0
    repeat
        column, row, length = column + dx, row + dy, length + 1
    until not board[column] or board[column][row] ~= player
    return length - 1
end

local function gain(column, player)
    local row, score = #board[column], 0
    for _, direction in ipairs(DIRECTIONS) do
        local dx, dy = direction[1], direction[2]
        local length = 1 + run_length(column, row, dx, dy, player) + run_length(column, row, -dx, -dy, player)
        if length >= 4 then
            return 10000, true
        end
        score = score + length * length
    end
    return score, false
end

local function search(seen, player, remaining, alpha, beta)
    visited = visited + 1
    local known = seen[position_key]
    if known and known.score >= beta then
        return known.score, known.column
    end
    local best, best_column = -100000, nil
    for _, column in ipairs(ORDER) do
        if #board[column] < HEIGHT and best < beta then
            drop(column, player)
            local score, wins = gain(column, player)
            if not wins and remaining > 1 then
                score = score - search(seen, opponent[player], remaining - 1, score - beta,
                    score - math.max(alpha, best))
            end
            lift(column)
            if score > best then
                best, best_column = score, column
            end
        end
    end
    if best > alpha then
        seen[position_key] = { score = best, column = best_column }
    end
    return best_column and best or 0, best_column
end

local player, moves = "red", {}
for _ = 1, WIDTH * HEIGHT do
    local _, column = search({}, player, depth, -100000, 100000)
    drop(column, player)
    moves[#moves + 1] = column
    if select(2, gain(column, player)) then
        break
    end
    player = opponent[player]
end
print(("%s, %d positions"):format(table.concat(moves), visited))
