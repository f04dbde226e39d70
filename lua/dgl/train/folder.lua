---What a run leaves in its folder: the best model, and the checkpoint from which the run goes on.
local checkpoint = require "dgl.checkpoint"
local core = require "dgl.core"
local is_vocab = require "dgl.is_vocab"
local options = require "dgl.nn.options"
local shared = require "dgl.tools.shared"
local raise = core.internal.raise

---@class dgl.train.Folder
---@field private path string
---@field private run table<string, any> the loop's fields of a checkpoint
---@field private state table<string, any> the script's
---@field private wait fun() for the other ranks
---@field private lock file*|false
local Folder = {}
Folder.__index = Folder

local folder = {}

local STATE <const> = "state."

---@param path string
function folder.best_path(path) return path .. "/best.safetensors" end

---@param path string
local function checkpoint_path(path) return path .. "/checkpoint.safetensors" end

---The plain values of the folder's checkpoint, if it has one.
---@param path string
---@return table?
function folder.peek(path) return shared.exists(checkpoint_path(path)) and checkpoint.load(checkpoint_path(path)) or nil end

local function contents(value)
  if is_vocab(value) then return value:state() end
  return getmetatable(value) == "dgl.Tensor" and value:flat() or value
end

local function same(a, b, met)
  a, b = contents(a), contents(b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  if met[a] == b then return true end
  met[a] = b
  for key, value in pairs(a) do
    if not same(value, b[key], met) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

---@private
---@param reason string
function Folder:refuse(reason)
  raise(("train: cannot resume the run in %s: %s. To start afresh, name another folder"):format(self.path, reason))
end

---Going on with other settings would silently ignore them, and with other vocabularies would mix up the words.
---@private
---@param saved table
function Folder:check_same_run(saved)
  if not saved.progress then self:refuse "dgl.train did not write its checkpoint" end
  for name, value in pairs(self.run.settings) do
    local before = saved.settings[name]
    if before ~= nil and before ~= value then
      self:refuse(("it has --%s %s, not %s"):format(name:gsub("_", "-"), options.show(before), options.show(value)))
    end
  end
  for name, value in pairs(self.run.keep) do
    if not same(value, saved.keep[name], {}) then self:refuse(('it had a different "%s"'):format(name)) end
  end
end

---@private
function Folder:fields()
  local fields = {}
  for prefix, source in pairs { [""] = self.run, [STATE] = self.state } do
    for name, value in pairs(source) do
      fields[prefix .. name] = value
    end
  end
  return fields
end

---@private
---@param saved table
function Folder:restore(saved)
  for name, value in pairs(self.state) do
    local is_plain = getmetatable(value) == nil or type(value) == "string" or getmetatable(value) == "dgl.Tensor"
    if is_plain and saved[STATE .. name] == nil then self.state[name] = nil end -- the run had cleared it
  end
  local fields = checkpoint.load(checkpoint_path(self.path), self:fields())
  self.run.progress, self.run.seed = fields.progress, fields.seed
  for field, value in pairs(fields) do
    if field:sub(1, #STATE) == STATE then self.state[field:sub(#STATE + 1)] = value end
  end
end

---Two runs would overwrite each other's checkpoints and best models. One that cannot write needs no lock.
---@private
function Folder:claim()
  if core.internal.ranks.is_silent() then return end
  shared.make_folder_of("train", checkpoint_path(self.path))
  self.lock = io.open(self.path .. "/lock", "a") or false
  if self.lock and not core.internal.lock_file(self.lock) then
    raise(("train: another run is using the folder %s. Let it end, or name another folder"):format(self.path))
  end
end

function Folder:__close()
  if self.lock then self.lock:close() end
end

---Restores the run in place, or else writes a first checkpoint, which shows at once whether the folder can be written.
---@return boolean resumed
function Folder:open()
  self:claim()
  local saved = folder.peek(self.path)
  self.wait() -- so that none takes the first checkpoint for an earlier run's
  if saved then
    self:check_same_run(saved)
    self:restore(saved)
    return true
  end
  if shared.exists(folder.best_path(self.path)) then self:refuse "it has a best model, but no checkpoint" end
  self:save()
  return false
end

function Folder:save() checkpoint.save(checkpoint_path(self.path), self:fields()) end

function Folder:save_best()
  local run = self.run
  checkpoint.save(folder.best_path(self.path), { model = run.model, keep = run.keep, settings = run.settings })
end

function Folder:restore_best() self.run.model:load(folder.best_path(self.path)) end

---@param path string
---@param run table<string, any>
---@param state table<string, any>
---@param wait fun()
---@return dgl.train.Folder
function folder.new(path, run, state, wait)
  return setmetatable({ path = path, run = run, state = state, wait = wait, lock = false }, Folder)
end

return folder
