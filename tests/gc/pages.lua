-- For `quern gc replay`: touches one element on each of a given number of 4 KB pages.
local PAGES, PER_PAGE = 2000, 512
local text = ("x"):rep(PAGES * 4096)
local numbers = {}
for i = 1, PAGES * PER_PAGE do
  numbers[i] = i
end
local kept

return {
  read = function(pages)
    local bytes, byte = text, string.byte
    for page = 1, pages do
      byte(bytes, page * 4096 - 100)
    end
  end,
  -- The tags of 4,096 elements share one more page.
  write = function(pages)
    local array = numbers
    for page = 1, pages do
      array[page * PER_PAGE - 100] = page
    end
  end,
  fill = function(pages)
    kept = ("y"):rep(pages * 4096)
  end,
  -- Here the kernel reads the pages.
  save = function(pages)
    assert(#kept == pages * 4096 and io.tmpfile():write(kept):close())
  end,
  drop = function()
    kept = nil
  end,
}
