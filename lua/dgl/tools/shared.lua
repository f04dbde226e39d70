---What the tools share: their options, and writing their files.
local internal = require("dgl.core").internal
local options = require "dgl.nn.options"
local replace = require "dgl.files.output"

local shared = {}

shared.path = options.kind("a path", function(x) return type(x) == "string" and x ~= "" and not x:find "\0" end)

local function silent() end
local REPORT = { report = options.kind("a function", function(x) return type(x) == "function" end)(silent) }

---@param what string
---@param given table?
---@param described table<string, dgl.nn.Option>
---@return table
function shared.read_options(what, given, described) return options.fill(what, given, REPORT, described) end

---@param what string
---@param path string of a file, whose folder is made if it is missing
function shared.make_folder_of(what, path)
  for after in path:gmatch "[^/]()/" do
    local made, problem = internal.make_folder(path:sub(1, after - 1))
    if not made then internal.raise(("%s: cannot make the folder %s"):format(what, problem)) end
  end
end

---@param path string
---@return boolean
function shared.exists(path) return internal.same_file(path, path) end

---Raises if writing the one path would destroy the other.
---@param what string
---@param output string
---@param other string
function shared.check_apart(what, output, other)
  if output == other or internal.same_file(output, other) then
    internal.raise(("%s: %s would be overwritten; give each file a path of its own"):format(what, other))
  end
end

---Writes every file before it replaces any, so that an error leaves all of them as they were.
---@param what string
---@param files { path: string, text: string }[]
---@param input string which must not be among them
function shared.write_all(what, files, input)
  for i, file in ipairs(files) do
    for before = 0, i - 1 do
      shared.check_apart(what, file.path, before == 0 and input or files[before].path)
    end
  end
  local function write_from(i)
    if not files[i] then return end
    shared.make_folder_of(what, files[i].path)
    replace(what, files[i].path, function(output)
      output:write(files[i].text)
      output:check(output.file:flush())
      write_from(i + 1)
    end, true)
  end
  write_from(1)
end

return shared
