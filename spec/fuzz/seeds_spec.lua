local files = require "spec.support.files"
local judge = require "spec.fuzz.judge"

describe("the fuzzer", function()
  for name, target in pairs(require "spec.fuzz.targets") do
    it(("finds nothing in the seeds of %s, whole or halved"):format(name), function()
      local folder <close> = files.temporary_folder()
      local path = folder.path .. "/input"
      for _, seed in ipairs(target.seeds(path)) do
        assert.no_error(function() target.try(seed, path) end)
        assert.no_error(function() target.try(seed:sub(1, #seed // 2), path) end)
      end
    end)
  end

  it("takes an error of Lua's own for a finding", function()
    assert.error_matches(function() judge.attempt("", string.rep) end, "an unclear error: .*bad argument")
  end)
end)
