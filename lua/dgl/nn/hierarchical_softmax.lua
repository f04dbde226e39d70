---A softmax over words as a tree of choices of any depth.
local choice = require "dgl.nn.choice"
local clusters = require "dgl.nn.clusters"
local factored = require "dgl.nn.factored"
local options = require "dgl.nn.options"

---@param given dgl.nn.FactoredOptions
---@return dgl.nn.FactoredSoftmax
return function(model, given)
  local o = options.read("hierarchical_softmax", model, given, factored.options)
  return factored.new(factored.Factored, model, o, clusters.path_line, function(sub, outcomes)
    if outcomes == 2 then return choice.binary(sub, o.input) end
    return outcomes > 2 and choice.new(sub, outcomes, o.input, true) or nil
  end)
end
