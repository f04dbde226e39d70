-- Runs the code that the README and the tutorial show.
local files = require "spec.support.files"
local process = require "spec.support.process"
local utils = require "pl.utils"

local function blocks(page, language)
  local found = {}
  for block in assert(utils.readfile(page)):gmatch("\n```" .. language .. "\n(.-\n)```\n") do
    found[#found + 1] = block
  end
  return table.concat(found)
end

local function run(page, folder)
  local result = process.run_dgl(
    { "--seed", "1", folder:write("page.lua", blocks(page, "lua")) },
    { folder = folder.path }
  )
  assert.same({ "", 0 }, { result.err, result.status })
  return result.out
end

describe("the manual", function()
  it("has a README whose model learns #process", function()
    local folder <close> = files.temporary_folder()
    local first, last = run("README.md", folder):match "^(%S+)\n.*\n(%S+)\n$"
    assert.is_true(tonumber(last) < tonumber(first) / 4)
  end)

  it("has a tutorial that prints what it shows, also when it is run again #process", function()
    local folder <close> = files.temporary_folder()
    for _ = 1, 2 do
      assert.equal(blocks("docs/tutorial.md", "text"), run("docs/tutorial.md", folder))
    end
  end)
end)
