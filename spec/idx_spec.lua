local dgl = require "dgl"
local files = require "spec.support.files"

describe("dgl.data.idx", function()
  local function read(format, ...)
    local folder <close> = files.temporary_folder()
    return dgl.data.idx(folder:write("data", string.pack(">" .. format, ...)))
  end

  it("reads labels as numbers, and pictures row by row", function()
    assert.same({ 0, 255 }, read("I4I4BB", 0x801, 2, 0, 255))
    local pictures = read("I4I4I4I4c12", 0x803, 2, 2, 3, "\1\2\3\4\5\6\r\n\0\0\0\9")
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, pictures[1]:totable())
    assert.same({ { 13, 10, 0 }, { 0, 0, 9 } }, pictures[2]:totable())
    local cube = read("I4I4I4I4I4c12", 0x804, 1, 2, 3, 2, "\1\2\3\4\5\6\7\8\9\10\11\12")[1]
    assert.same({ { { 1, 2 }, { 3, 4 }, { 5, 6 } }, { { 7, 8 }, { 9, 10 }, { 11, 12 } } }, cube:totable())
  end)

  it("reads each type, and long rows", function()
    for code, format in pairs { [9] = "b", [11] = "i2", [12] = "i4", [13] = "f", [14] = "d" } do
      assert.same({ -3, 7 }, read("I4I4" .. format .. format, code * 256 + 1, 2, -3, 7))
      assert.same({ -3, 7 }, read("I4I4I4" .. format .. format, code * 256 + 2, 1, 2, -3, 7)[1]:flat())
    end
    local row = read("I4I4I4c2500", 0x802, 1, 2500, ("\1"):rep(2499) .. "\2")[1]
    assert.same({ 2500, 1, 2 }, { row:size(), row:get(1025), row:get(2500) })
  end)

  it("names a damaged file", function()
    local function fails(message, ...) assert.matches("data.idx: .*/data: " .. message, select(2, pcall(read, ...))) end
    fails("it is not an IDX file", "c9", "some text")
    fails("the file is cut short", "")
    fails("the file is cut short", "I4I4I4I4B", 0x803, 1, 16000, 16000, 1)
    fails("an item is longer than 256 MB", "I4I4I4I4I4B", 0xE04, 1, 0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 1)
    fails("a value is too large for a float32", "I4I4I4d", 0xE02, 1, 1, 1e300)
    fails("it is longer than its header says", "I4I4BB", 0x801, 1, 0, 0)
    fails("its items are empty", "I4I4I4", 0x802, 9, 0)
  end)
end)
