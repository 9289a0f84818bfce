-- The search of `quern gc breaking-point` in plain Lua, so that any implementation can run it.
-- Usage: breaking_point.lua LOAD.lua [FPS]. Prints the median, lowest and highest bytes a frame.
local PILES, MEASURED_FRAMES, SEARCHES = 4, 15, 3
local MAX_STEP, MAX_CLOSE_PROBES, MAX_GARBAGE = 8, 4, 2 ^ 30

local path, frame_time = arg[1], 1 / tonumber(arg[2] or 20)

local function median_time(garbage)
  collectgarbage()
  collectgarbage()
  local make, piles, times = dofile(path), {}, {}
  for frame = 0, 2 * PILES + MEASURED_FRAMES - 1 do
    local start, oldest = os.clock(), frame % PILES + 1
    piles[oldest] = false
    piles[oldest] = make(garbage)
    times[frame % MEASURED_FRAMES + 1] = os.clock() - start
  end
  table.sort(times)
  return times[math.ceil(MEASURED_FRAMES / 2)]
end

local function search(garbage)
  local low, high, close_probes = 0, math.huge, 0
  repeat
    local ratio = frame_time / (median_time(math.floor(garbage)) + 1e-9)
    if ratio > 1 and garbage >= MAX_GARBAGE then
      return MAX_GARBAGE
    elseif ratio > 1 then
      low = garbage
    else
      high = garbage
    end
    garbage = garbage * math.max(math.min(ratio, MAX_STEP), 1 / MAX_STEP)
    garbage = math.min(garbage > low and garbage < high and garbage or math.sqrt(low * high), MAX_GARBAGE)
    close_probes = close_probes + (low > 0 and high < math.huge and 1 or 0)
  until math.abs(ratio - 1) < 0.1 or close_probes == MAX_CLOSE_PROBES
  return garbage
end

local found = {}
for i = 1, SEARCHES do
  found[i] = search(found[i - 1] or 2 ^ 20)
end
table.sort(found)
print(("%.0f %.0f %.0f"):format(found[math.ceil(SEARCHES / 2)], found[1], found[SEARCHES]))
