-- Makes a workload of a list of items and the loss of one.

---@param items any[]
---@param loss fun(item: any): dgl.Expression
---@param map? fun(list: any[], f: function): any[] `dgl.map`, for a loss that reads values
---@return Losses
return function(items, loss, map)
  return function(first, last)
    local batch = {}
    for i = first, last do
      batch[#batch + 1] = items[(i - 1) % #items + 1]
    end
    if map then return map(batch, loss) end
    for i, item in ipairs(batch) do
      batch[i] = loss(item)
    end
    return batch
  end
end
