-- Temporary files for specs.
local dir = require "pl.dir"
local path = require "pl.path"
local utils = require "pl.utils"

local Folder = {}
Folder.__index = Folder

-- Writes a file in the folder, and returns its path.
function Folder:write(name, content)
  local file = path.join(self.path, name)
  assert(dir.makepath(path.dirname(file)))
  assert(utils.writefile(file, content, true))
  return file
end

function Folder:remove() assert(dir.rmtree(self.path)) end
Folder.__close = Folder.remove

local files = {}

function files.temporary_folder()
  local name = os.tmpname()
  assert(os.remove(name))
  assert(path.mkdir(name))
  return setmetatable({ path = name }, Folder)
end

return files
