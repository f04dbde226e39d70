local reference = require "spec.support.reference"

describe("dgl.nn", function()
  it(
    "gives DyNet's outputs and gradients from DyNet's files",
    function() reference("check_training.lua", "layers.json") end
  )
end)
