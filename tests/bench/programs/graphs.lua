-- A large graph of small objects that stays alive while it is rewired, so collections find much
-- to keep.
local random = require("random")
local size = tonumber(arg[1])

local function new_person(id)
    return { id = id, friends = {}, inbox = false, position = { x = random(1000), y = random(1000) } }
end

local people = {}
for id = 1, size do
    people[id] = new_person(id)
end

local function befriend(person)
    local friends = {}
    for index = 1, random(6) do
        friends[index] = { id = random(size), since = random(30) }
    end
    person.friends = friends
end

local function post(person, day)
    for _, friend in ipairs(person.friends) do
        local reader = people[friend.id]
        local unread = reader.inbox and reader.inbox.unread or 0
        reader.inbox = { from = person.id, day = day, unread = unread % 3 + 1, earlier = unread < 3 and reader.inbox }
    end
end

for day = 1, 6 do
    for id = 1, size do
        if random(10) == 1 then
            people[id] = new_person(id)
        end
        if day == 1 or random(3) == 1 then
            befriend(people[id])
        end
        post(people[id], day)
    end
end
local total = 0
for _, person in ipairs(people) do
    local message = person.inbox
    while message do
        total = total + message.from % 100 + message.day
        message = message.earlier
    end
end
print(("total %d"):format(total))
