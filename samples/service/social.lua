-- A small social network, for `quern gc replay`. Profiles and posts live long, feeds and search
-- results die at once, and sessions are replaced as they expire.
local service = {}

local profiles, profile_count = {}, 0
local posts_by_word = {}
local sessions = {}
local feed_cache = setmetatable({}, { __mode = "v" })
local clock = 0

local WORDS = {}
for word in ([[amber bridge cedar delta ember fjord garden harbor island juniper kernel lantern
  meadow nectar orchard pebble quartz river summit timber umber valley willow yarrow]]):gmatch("%a+") do
  WORDS[#WORDS + 1] = word
end

local seed = 1
local function random(limit)
  seed = seed * 48271 % 2147483647
  return seed % limit + 1
end

local function profile_of(name)
  return profiles[name] or error("no profile '" .. name .. "'", 2)
end

local function publish(profile, text)
  clock = clock + 1
  local post = { author = profile, text = text, time = clock, likes = 0, deleted = false }
  profile.posts[#profile.posts + 1] = post
  for word in text:gmatch("%a+") do
    posts_by_word[word] = posts_by_word[word] or {}
    table.insert(posts_by_word[word], post)
  end
end

local function invent_post(profile)
  publish(profile, ("%s %s %s #%d"):format(WORDS[random(#WORDS)], WORDS[random(#WORDS)],
    WORDS[random(#WORDS)], clock))
end

function service.create_profile(name)
  assert(not profiles[name], "the profile exists")
  profile_count = profile_count + 1
  profiles[name] = { name = name, number = profile_count, details = {}, follows = {}, posts = {} }
end

function service.update_profile(name, details)
  profile_of(name).details = details
end

-- Brings users over from another system, with their history.
function service.import_profiles(prefix, count, posts_each)
  for i = 1, count do
    service.create_profile(prefix .. i)
    local profile = profiles[prefix .. i]
    for _ = 1, posts_each do
      invent_post(profile)
    end
    for _ = 1, math.min(i - 1, 12) do
      profile.follows[prefix .. random(i - 1)] = true
    end
  end
end

function service.delete_profiles(prefix, count)
  for i = 1, count do
    for _, post in ipairs(profile_of(prefix .. i).posts) do
      post.deleted = true
    end
    profiles[prefix .. i] = nil
  end
  for word, posts in pairs(posts_by_word) do
    local kept = {}
    for _, post in ipairs(posts) do
      kept[#kept + 1] = not post.deleted and post or nil
    end
    posts_by_word[word] = kept
  end
end

function service.follow(name, other)
  profile_of(name).follows[profile_of(other).name] = true
  feed_cache[name] = nil
end

function service.post(name, text)
  publish(profile_of(name), text)
end

function service.log_in(name)
  local history = {}
  for i = 1, 200 do
    history[i] = { page = "/" .. WORDS[random(#WORDS)] .. "/" .. random(1000), time = clock + i }
  end
  sessions[random(16)] = { profile = profile_of(name), history = history }
end

local function newest_first(left, right)
  return left.time > right.time
end

local function render(posts, limit)
  local entries = {}
  for i, post in ipairs(posts) do
    entries[i] = { time = post.time, line = post.author.name .. ": " .. post.text, post = post }
  end
  table.sort(entries, newest_first)
  local lines = {}
  for i = 1, math.min(limit, #entries) do
    lines[i] = ("<li>%s (%d)</li>"):format(entries[i].line, entries[i].post.likes)
  end
  return table.concat(lines, "\n")
end

function service.read_feed(name)
  local feed = feed_cache[name]
  if not feed then
    local posts = {}
    for other in pairs(profile_of(name).follows) do
      local theirs = profiles[other] and profiles[other].posts or {}
      table.move(theirs, 1, #theirs, #posts + 1, posts)
    end
    feed = { page = render(posts, 50) }
    feed_cache[name] = feed
  end
  return feed.page
end

function service.search(word)
  return render(posts_by_word[word] or {}, 20)
end

function service.like_latest(name)
  local posts = profile_of(name).posts
  if #posts > 0 then
    posts[#posts].likes = posts[#posts].likes + 1
  end
end

return service
