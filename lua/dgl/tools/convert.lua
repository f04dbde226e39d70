---`dgl convert`: between DyNet's text format and safetensors.
local core = require "dgl.core"
local inputs = require "dgl.files.input"
local options = require "dgl.nn.options"
local shared = require "dgl.tools.shared"

local OPTIONS = { output = options.required(shared.path()), format = options.choice { "safetensors", "dynet" } }
OPTIONS.format.default = nil

local function other_format(path)
  local input <close> = inputs.open("convert", path)
  return input.format == "dynet" and "safetensors" or "dynet"
end

---@param path string
---@param given { output: string, format?: "safetensors"|"dynet", report?: fun(line: string) }
return function(path, given)
  local o = shared.read_options("convert", given, OPTIONS)
  local format = o.format or o.output:find "%.safetensors$" and "safetensors" or other_format(path)
  local model = core.load(path, { device = "CPU", weight_decay = 0 })
  shared.check_apart("convert", o.output, path)
  shared.make_folder_of("convert", o.output)
  model:save(o.output, { format = format })
  o.report(("wrote %d parameters to %s as %s"):format(#model:parameters(), o.output, format))
end
