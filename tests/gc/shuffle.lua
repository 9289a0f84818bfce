-- Usage: shuffle.lua SEED STEPS
-- Moves objects at random between holders of every kind, so that each is often the only way to
-- reach one, and checks against plain numbers that nothing is lost, changed or kept for ever.
local seed, steps = tonumber(arg[1]), tonumber(arg[2])
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed // 7 % limit + 1
end

local made, finalized, is_finalized = 0, 0, {}
local finalizable = {
  __gc = function(object)
    assert(not is_finalized[object.inner.id], "finalized twice")
    is_finalized[object.inner.id] = true
    finalized = finalized + 1
  end,
}

-- Each kind makes an object from a number, and finds the number again.
local kinds = {
  { function(id) return { id = id } end, function(object) return object.id end },
  { function(id) return { { { id } } } end, function(object) return object[1][1][1] end },
  { function(id) return "s" .. id end, function(text) return tonumber(text:sub(2)) end },
  { function(id) return id .. (" "):rep(id % 50 == 0 and 9000 or 60) end, tonumber },
  { function(id) local box = { id }; return function() return box[1] end end, function(f) return f() end },
  { function(id) return { ["key" .. id % 300] = id } end, function(object)
      local key, id = next(object)
      return key == "key" .. id % 300 and id
    end },
  { function(id)
      local list = {}
      for i = 1, id % 40 == 0 and 1200 or 20 do list[i] = i end
      list[#list + 1] = { id }
      return list
    end, function(list) return list[#list][1] end },
  { function(id)
      return coroutine.wrap(function()
        local box = { id }
        while true do
          box = { box[1] }
          coroutine.yield(box[1])
        end
      end)
    end, function(resume) return resume() end },
  { function(id) return load("return 'c" .. id .. "'") end, function(f) return tonumber(f():sub(2)) end },
  { function(id)
      made = made + 1
      return setmetatable({ inner = { id = id } }, finalizable)
    end, function(object) return not is_finalized[object.inner.id] and object.inner.id end },
}

-- A place exchanges what it holds for something else.
local places = {}
local function add_places(count, exchange)
  for i = 1, count do
    places[#places + 1] = function(new) return exchange(i, new) end
  end
end

local function add_table(count, holder, key_of)
  add_places(count, function(i, new)
    local old = holder[key_of(i)]
    holder[key_of(i)] = new
    return old
  end)
end

local large_array, large_map, keys = {}, {}, {}
for i = 1, 1500 do
  large_array[i], large_map[-i] = false, false
end
for i = 1, 40 do
  keys[i] = {}
end
add_table(150, large_array, function(i) return i * 10 end)
add_table(150, large_map, function(i) return -i * 10 end)
add_table(8, {}, function(i) return "field" .. i end)
add_table(40, setmetatable({}, { __mode = "k" }), function(i) return keys[i] end)
for _ = 1, 40 do
  local variable, owner, as_key = nil, {}, {}
  local thread = coroutine.wrap(function(held)
    local old
    while true do
      held, old = coroutine.yield(old), held
    end
  end)
  thread(nil)
  add_places(1, function(_, new) variable, new = new, variable; return new end)
  add_places(1, function(_, new) return thread(new) end)
  add_places(1, function(_, new)
    local old = getmetatable(owner)
    setmetatable(owner, { new })
    return old and old[1]
  end)
  add_places(1, function(_, new)
    local old = next(as_key)
    if old then as_key[old] = nil end
    if new then as_key[new] = true end
    return old
  end)
end

local ids, weak_values, weak_keys = {}, setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" })
local function check(object, id)
  assert(not id or kinds[id % #kinds + 1][2](object) == id, "an object has changed")
end

local function run()
  for step = 1, steps do
    local from, to = random(#places), random(#places)
    local object, id = places[from](nil), ids[from]
    ids[from] = nil
    check(object, id)
    local choice = random(100)
    if not id or choice <= 25 then
      id = step * #kinds + random(#kinds)
      object = kinds[id % #kinds + 1][1](id)
      weak_values[id], weak_keys[object] = object, { id }
    elseif choice <= 30 then
      assert(weak_values[id] == object and weak_keys[object][1] == id, "a weak table lost too much")
    elseif choice == 31 then
      table.insert(large_array, 1, false)
      large_array[1] = { step }
      table.remove(large_array, 1)
    elseif choice == 32 then
      large_map[step], large_array[#large_array + 1] = {}, {}
      large_map[step] = nil
    end
    if step % 1000 == 0 then
      collectgarbage("step", 0)
    end
    -- The object that is displaced moves on in its turn.
    object, id, ids[to] = places[to](object), ids[to], id
    check(object, id)
    if not ids[from] then
      places[from](object)
      ids[from] = id
    end
  end
  for i, place in ipairs(places) do
    check(place(nil), ids[i])
    place(nil) -- A coroutine holds on to what it last gave up.
  end
end

run()
collectgarbage()
collectgarbage()
assert(finalized == made, "an object was not finalized")
for _, value in pairs(weak_values) do
  assert(type(value) == "string", "a weak value was kept")
end
for key in pairs(weak_keys) do
  assert(type(key) == "string", "a weak key was kept")
end
print(made)
