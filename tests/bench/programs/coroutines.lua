-- Coroutines: generators, and tasks that pass messages through a scheduler.
local size = tonumber(arg[1])

local function permutations(list)
    local function permute(count)
        if count <= 1 then
            coroutine.yield(list)
            return
        end
        for index = 1, count do
            list[index], list[count] = list[count], list[index]
            permute(count - 1)
            list[index], list[count] = list[count], list[index]
        end
    end
    return coroutine.wrap(function() permute(#list) end)
end

local ready, first, last = {}, 1, 0
local function schedule(task)
    last = last + 1
    ready[last] = task
end

local function run()
    while first <= last do
        local task = ready[first]
        ready[first] = nil
        first = first + 1
        local _, request = assert(coroutine.resume(task))
        if request == "again" then
            schedule(task)
        end
    end
end

local function send(channel, value)
    while channel.value do
        coroutine.yield("again")
    end
    channel.value = value
end

local function receive(channel)
    while not channel.value do
        coroutine.yield("again")
    end
    local value = channel.value
    channel.value = false
    return value
end

local function spawn_stage(take, give)
    schedule(coroutine.create(function()
        for count = 1, 200 do
            give(take(count))
        end
    end))
end

local total = 0
for round = 1, size do
    for order in permutations({ 1, 2, 3, 4, 5, 6, round }) do
        total = total + order[1] * order[4]
    end
    local channel = { value = false }
    local source = channel
    spawn_stage(function(count) return count end, function(value) send(source, value) end)
    for stage = 1, 30 do
        local input, output = channel, { value = false }
        spawn_stage(function() return receive(input) end, function(value) send(output, value + stage) end)
        channel = output
    end
    spawn_stage(function() return receive(channel) end, function(value) total = total + value end)
    run()
end
print(("total %d"):format(total))
