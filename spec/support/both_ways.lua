-- Like busted's `it`, but defines the spec twice: with batching on and off by default. The body is told which.
local busted = require "busted"
local dgl = require "dgl"

return function(name, body)
  for _, autobatch in ipairs { true, false } do
    busted.describe("with autobatch " .. tostring(autobatch) .. ",", function()
      busted.setup(function() dgl.configure { autobatch = autobatch } end)
      busted.teardown(function() dgl.configure { autobatch = true } end)
      busted.it(name, function() body(autobatch) end)
    end)
  end
end
