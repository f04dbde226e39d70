local check_reference = require "spec.support.reference"
local help = require "dgl.help"
local utils = require "pl.utils"

describe("operations", function()
  local NAMES =
    [[zeros ones constant add subtract negate scale matmul divide cmult cdiv pow affine_transform sum tanh exp
    square log logistic sigmoid rectify relu sum_elems sum_batches sum_dim softmax pickneglogsoftmax reshape transpose
    pick pick_range concatenate concatenate_cols concatenate_to_batch dropout]]
  for name in NAMES:gmatch "%S+" do
    it(
      name .. " gives the recorded values and gradients",
      function() check_reference("check_operations.lua", "operations.json", "^" .. name .. "%f[/\0]") end
    )
  end

  it("have a reference and type definitions that are up to date (make reference)", function()
    for path, text in pairs(require "packaging.reference") do
      assert.is_true(utils.readfile(path) == text, path)
    end
  end)

  it("have help, read off their rows", function()
    assert.matches("dgl.pick(x, i, d = 1)\n  The slice", help.of "pick", 1, true)
    assert.is_nil(help.of "broadcast")
  end)
end)
