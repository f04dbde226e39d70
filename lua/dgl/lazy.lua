---Fields that are loaded on first use, so that start-up does not pay for modules that a script never touches.

---Each name becomes a field that holds the module `prefix .. name`.
---@generic T: table
---@param module T
---@param prefix string
---@param names string[]
---@return T module
return function(module, prefix, names)
  local paths = {}
  for _, name in ipairs(names) do
    paths[name] = prefix .. name
  end

  local function load_field(_, name)
    if not paths[name] then return nil end
    local value = require(paths[name])
    rawset(module, name, value)
    return value
  end

  local function all_fields()
    for _, name in ipairs(names) do
      if rawget(module, name) == nil then load_field(module, name) end
    end
    return next, module, nil
  end

  return setmetatable(module, { __index = load_field, __pairs = all_fields })
end
