-- LuaFileSystem, which also takes the io library's files.
local show = require "show"
local lfs = require "lfs"

local root = os.tmpname()
os.remove(root)
show(lfs.mkdir(root), lfs.chdir(root), lfs.currentdir() == root)
for index = 1, 20 do
  local file = assert(io.open("file" .. index, "w"))
  show(lfs.lock(file, "w"), file:write(("x"):rep(index)) == file, lfs.unlock(file), file:close())
  lfs.touch("file" .. index, 1000, 1000 * index)
end
show(lfs.link("file3", "link", true), lfs.symlinkattributes("link", "target"))
local found = {}
for name in lfs.dir "." do
  local attributes = lfs.attributes(name)
  found[name] = attributes.mode == "file" and {attributes.size, attributes.modification}
end
show(found)
show(lfs.attributes "absent")
show(pcall(lfs.dir, "absent"))
show(pcall(lfs.lock, 42, "w"))
for name, is_file in pairs(found) do
  if is_file then assert(os.remove(name)) end
end
show(lfs.chdir "/", lfs.rmdir(root))
