---Stands in for the folder of a run that has none: the best model stays in memory, and there is nothing to resume.
local factors = require "dgl.files.factors"

---@param model dgl.Model
return function(model)
  local memory, best = {}, {}

  function memory.open() return false end
  function memory.save() end

  function memory.save_best()
    for _, p in ipairs(model:parameters()) do
      for _, piece in ipairs(factors.pieces(p)) do
        best[piece] = piece:value()
      end
    end
  end

  function memory.restore_best()
    for piece, value in pairs(best) do
      piece:set(value)
    end
  end

  return memory
end
