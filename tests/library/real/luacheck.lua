-- The luacheck command, over Penlight's sources. Debian installs it only for Lua 5.1.
package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
local penlight = package.searchpath("pl.utils", package.path):match "(.*)/"
arg = {[0] = "luacheck", "--no-config", "--no-cache", "--no-color", "--codes", "--std=lua51",
  "--max-line-length=100", penlight .. (arg[1] or "")}
require "luacheck.main"
